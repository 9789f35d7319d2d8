# Does the learning rate of cifar100-semisupervised hold a learner back? Its pretraining alone, on validation images.
settings:
  task: semisupervised
  dataset: cifar100
  preset: long
  finetune.steps: 0
  warp.enabled: false
  evaluate.part: validation
arms:
  SL: {learner.name: supervised}
  consistency (ours), threshold 0.5: {learner: {name: consistency, confidence: 0.5}}
grid:
  pretrain.learning_rate: [0.05, 0.15, 0.3]
