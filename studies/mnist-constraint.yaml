# Table 1 of Chen and Yin at 5 labels a class. Under the learner supervised, the baseline is labels only.
settings: {task: constraint, dataset: mnist, preset: cpu}
arms:
  data-set-wise: null
  no autoencoder: {constraint.reconstruction_weight: 0}
  noisy: {constraint.noise: 0.05}
  marks of algorithm 1: {constraint: {target: marked, marks: margin, switch_step: 500}}
  marks of appendix C.4: {constraint: {target: marked, marks: range, switch_step: 500}}
  batch-wise (oracle): {constraint: {target: batch_oracle, weight: 10, reconstruction_weight: 0.1}}
  semantic loss: {learner.name: semantic, constraint.enabled: false}
  consistency (ours): {learner.name: consistency}
seeds: [0, 1, 2]
