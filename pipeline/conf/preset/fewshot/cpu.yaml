# Twelve minutes on one core, for Conv4 at 32 pixels.
head: {pretrain_with: cosine}
pretrain: {steps: 2000, optimiser: muon, learning_rate: 0.15, validate_every: 2000}
finetune: {steps: 200, optimiser: muon, learning_rate: 0.005, validate_every: 200}
validation: {episodes: 1000}
