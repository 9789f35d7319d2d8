# The data-set-wise constraint under other weights, dropout and optimisers, on validation images.
settings: {task: constraint, dataset: mnist, preset: cpu, evaluate.part: validation, finetune: {steps: 1200, validate_every: 200}}
arms:
  equal weights: null
  more constraint: {constraint: {weight: 3, reconstruction_weight: 0.1}}
  more reconstruction: {constraint.reconstruction_weight: 10, finetune.learning_rate: 0.005}
  dropout: {backbone.dropout: 0.5, constraint.weight: 10}
  SGD from the first step: {pretrain.steps: 0, finetune: {optimiser: sgd, learning_rate: 0.02, weight_decay: 0}}
  four times as long: {finetune.steps: 4800}
