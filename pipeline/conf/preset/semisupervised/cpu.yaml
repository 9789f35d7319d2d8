# Twelve minutes on one core for the slowest learner, SHOT-VAE.
learner: {ramp: 0.3, confidence: 0.3}
pretrain: {steps: 1000, optimiser: muon, learning_rate: 0.15, validate_every: 500}
finetune: {steps: 200, optimiser: muon, learning_rate: 0.02, validate_every: 100}
