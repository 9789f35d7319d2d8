# Half an hour on two cores for the slowest learner, SHOT-VAE.
pretrain: {steps: 3000, validate_every: 500}
finetune: {steps: 750, learning_rate: 0.02, validate_every: 250}
