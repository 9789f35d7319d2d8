# A pretrained network, moved gently.
pretrain: {learning_rate: 0.001}
finetune: {learning_rate: 0.0001}
