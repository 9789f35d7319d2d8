pretrain: {steps: 300, validate_every: 100}
finetune: {steps: 2000, validate_every: 100}
