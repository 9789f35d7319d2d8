# Only the logits' scale and S are trained, on cached features, in less time than compiling would take.
backbone: {frozen: true}
head: {pretrain_with: null}
pretrain: {steps: 0}
finetune: {steps: 200, optimiser: sgd, learning_rate: 0.05, drops: null, validate_every: 100}
warp: {compile: false}
