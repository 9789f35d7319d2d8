# An 84-pixel image costs seven times as much as a 32-pixel one.
pretrain: {steps: 1500, validate_every: 500}
finetune: {steps: 150, validate_every: 150}
