augment: {crop_padding: 2, flip: false}
backbone:
  mean: [33.318, 33.318, 33.318]
  std: [78.567, 78.567, 78.567]
