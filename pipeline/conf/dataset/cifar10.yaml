taxonomy: {name: cifar10}
augment: {crop_padding: 4, flip: true}
backbone:
  mean: [125.307, 122.950, 113.865]
  std: [62.993, 62.089, 66.705]
