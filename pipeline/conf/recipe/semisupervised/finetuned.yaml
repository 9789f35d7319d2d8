# A pretrained network, moved gently.
pretrain: {optimiser: adamw, learning_rate: 0.0001, weight_decay: 0.01}
finetune: {optimiser: adamw, learning_rate: 0.00002, weight_decay: 0.01}
