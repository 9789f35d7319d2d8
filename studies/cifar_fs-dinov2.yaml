settings:
  dataset: cifar_fs
  preset: cpu
  split.images_per_class: 50
  backbone: {name: facebook/dinov2-small, input_size: 154}
arms:
  our options: {warp: {anchors: within_class, anchors_per_class: 20, unit_length: true}}
  as in the paper: null
