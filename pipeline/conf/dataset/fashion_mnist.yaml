taxonomy: {name: fashion_mnist}
augment: {crop_padding: 2, flip: true}
backbone:
  mean: [72.940, 72.940, 72.940]
  std: [90.021, 90.021, 90.021]
