# Which cost suits the SVM on layer-normalised features? A tenth of the long pretraining, on validation classes.
settings:
  dataset: cifar_fs
  preset: long
  pretrain.steps: 1500
  finetune.steps: 0
  warp.enabled: false
  evaluate: {part: validation, shuffled_control: false}
arms:
  svm, cost 0.1: {head: {name: svm, cost: 0.1}}
  svm, cost 0.01: {head: {name: svm, cost: 0.01}}
  svm, cost 0.003: {head: {name: svm, cost: 0.003}}
  svm, cost 0.001: {head: {name: svm, cost: 0.001}}
  proto: {head.name: proto}
