# Minutes on two cores.
learner: {labelled_batch: 32, unlabelled_batch: 32}
pretrain: {steps: 500, validate_every: 125}
finetune: {steps: 150, learning_rate: 0.02, validate_every: 50}
