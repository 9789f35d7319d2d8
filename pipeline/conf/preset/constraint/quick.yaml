# Minutes on two cores.
pretrain: {steps: 200, validate_every: 100}
finetune: {steps: 300, validate_every: 100}
