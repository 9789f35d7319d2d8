# Our best Conv4 in two core-hours. Both arms score one network.
settings:
  dataset: cifar_fs
  preset: cpu
  backbone: {mirror: true, bfloat16: true}
  pretrain: {steps: 30000, validate_every: 3000, keep: last}
  finetune.steps: 0
  warp.enabled: false
  prior.strength_grid: [0, 1, 2, 4, 8, 16, 32, 64, 128, 256]
arms:
  tree: null
  tree and text: {prior.text_encoder: google/siglip-base-patch16-224}
