# Our recipe with the labels of table 3 of Chen and Yin. CIFAR-10 would otherwise get that table's network.
settings: {task: constraint, dataset: cifar10, preset: long, learner.name: agreement, backbone.name: small_cnn}
arms:
  the recipe: null
  labels alone: {learner.weight: 0, constraint.enabled: false}
