# The backbone is slow on a CPU, so few unlabelled and validation images are used.
settings:
  task: semisupervised
  dataset: cifar100
  preset: cpu
  labels: {fraction: 0.05, unlabelled_images: 2000, validation_images: 1000}
  backbone: {name: facebook/dinov2-small, input_size: 140}
arms:
  SL: {learner.name: supervised}
  consistency (ours): {learner.name: consistency}
