# Table 3 of Chen and Yin.
settings: {task: constraint, dataset: cifar10, preset: cpu}
arms:
  batch-wise (oracle): {constraint: {target: batch_oracle, weight: 10, reconstruction_weight: 0.1}}
  data-set-wise: null
