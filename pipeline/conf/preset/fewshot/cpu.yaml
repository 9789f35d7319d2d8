# Half an hour on two cores, for Conv4 at 32 pixels.
pretrain: {steps: 10000, validate_every: 1000}
finetune: {steps: 1200, learning_rate: 0.005, validate_every: 400}
validation: {episodes: 1000}
