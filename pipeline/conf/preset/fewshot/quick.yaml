# Minutes on two cores.
pretrain: {steps: 400, validate_every: 100}
finetune: {steps: 100, learning_rate: 0.01, validate_every: 50}
validation: {episodes: 500}
