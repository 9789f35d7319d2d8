# Minutes on two cores.
head: {pretrain_with: cosine}
pretrain: {steps: 400, optimiser: muon, validate_every: 100}
finetune: {steps: 100, optimiser: muon, learning_rate: 0.01, validate_every: 50}
validation: {episodes: 500}
