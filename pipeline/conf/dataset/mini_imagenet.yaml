taxonomy: {name: mini_imagenet}
augment: {crop_padding: 8}
backbone:
  mean: [120.396, 115.594, 104.540]
  std: [70.682, 68.276, 72.545]
