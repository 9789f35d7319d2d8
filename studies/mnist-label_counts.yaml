# The other columns of table 1 of Chen and Yin. 4,337 a class are all of the training labels.
settings: {task: constraint, dataset: mnist, preset: cpu}
arms:
  data-set-wise: null
  batch-wise (oracle): {constraint: {target: batch_oracle, weight: 10, reconstruction_weight: 0.1}}
  consistency (ours): {learner.name: consistency}
grid:
  labels.per_class: [3, 10, 4337]
