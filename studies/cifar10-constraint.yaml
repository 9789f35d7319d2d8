# Table 3 of Chen and Yin.
settings: {task: constraint, dataset: cifar10, preset: cpu}
arms:
  batch-wise (oracle): {constraint.target: batch_oracle}
  data-set-wise: null
  consistency (ours): {learner.name: consistency}
