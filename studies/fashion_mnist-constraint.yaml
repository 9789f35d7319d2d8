# Table 2 of Chen and Yin.
settings: {task: constraint, dataset: fashion_mnist, preset: cpu}
arms:
  batch-wise (oracle): {constraint: {target: batch_oracle, weight: 10, reconstruction_weight: 0.1}}
  consistency (ours): {learner.name: consistency}
