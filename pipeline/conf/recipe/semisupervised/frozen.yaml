# Only the linear classifier and S are trained, on cached features, in less time than compiling would take.
backbone: {frozen: true}
learner: {labelled_batch: 256, unlabelled_batch: 512}
pretrain: {steps: 1000, optimiser: adamw, learning_rate: 0.002, weight_decay: 0.01, drops: null, validate_every: 100}
finetune: {steps: 1000, optimiser: adamw, learning_rate: 0.002, weight_decay: 0.01, drops: null, validate_every: 100}
warp: {compile: false}
constraint: {reconstruction_weight: 0}
