taxonomy: {name: cifar100}
backbone:
  mean: [129.377, 124.106, 112.478]
  std: [68.209, 65.431, 70.459]
