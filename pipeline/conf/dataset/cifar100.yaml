taxonomy: {name: cifar100}
augment: {crop_padding: 4, flip: true}
backbone:
  mean: [129.304, 124.070, 112.434]
  std: [68.170, 65.392, 70.418]
