# A few minutes on two cores with the perceptron.
pretrain: {steps: 300, validate_every: 100}
finetune: {steps: 1500, validate_every: 100}
