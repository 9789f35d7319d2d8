# An 84-pixel image costs seven times as much as a 32-pixel one.
pretrain: {steps: 300}
finetune: {steps: 30}
