# Table 2 of Chen and Yin.
settings: {task: constraint, dataset: fashion_mnist, preset: cpu}
arms:
  batch-wise (oracle): {constraint.target: batch_oracle}
  data-set-wise: null
  consistency (ours): {learner.name: consistency}
