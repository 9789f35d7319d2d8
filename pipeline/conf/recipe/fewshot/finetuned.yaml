# A pretrained network, moved gently.
head: {pretrain_with: null}
pretrain: {optimiser: sgd, learning_rate: 0.001}
finetune: {optimiser: sgd, learning_rate: 0.0001}
