# Appendix C of Chen and Yin, with the constraint from the first step. The paper gives no duration; this is
# that of Xu et al. 2018, whose network it takes. docs/frequencies.md lists the differences.
backbone: {dropout: 0.5}
pretrain: {steps: 0}
finetune: {steps: 50000, validate_every: 500, optimiser: sgd, learning_rate: 0.001, drops: [], weight_decay: 0}
