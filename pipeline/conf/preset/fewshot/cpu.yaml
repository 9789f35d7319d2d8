# A quarter of an hour on two cores, for Conv4 at 32 pixels.
head: {pretrain_with: cosine}
pretrain: {steps: 2500, optimiser: muon, validate_every: 1250}
finetune: {steps: 200, learning_rate: 0.005, validate_every: 200}
validation: {episodes: 1000}
