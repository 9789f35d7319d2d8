# Minutes on two cores.
learner: {labelled_batch: 32, unlabelled_batch: 32, ramp: 0.3}
pretrain: {steps: 500, optimiser: muon, validate_every: 125}
finetune: {steps: 150, optimiser: muon, learning_rate: 0.02, validate_every: 50}
