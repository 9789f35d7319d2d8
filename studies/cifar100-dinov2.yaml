settings:
  task: semisupervised
  dataset: cifar100
  preset: cpu
  labels.fraction: 0.05
  backbone: {name: facebook/dinov2-small, input_size: 112}
arms:
  SL: {learner.name: supervised}
  consistency (ours): {learner.name: consistency}
