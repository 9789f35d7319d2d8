# What a data set changes in every task.
datasets:
  glyphs:
    taxonomy: {name: glyphs}
    split: {held_out: 8}
    augment: {crop_padding: 2, flip: false}
  cifar_fs: &cifar_fs
    taxonomy: {name: cifar100}
    backbone: {mean: [129.377, 124.106, 112.478], std: [68.209, 65.431, 70.459]}
  fc100: *cifar_fs  # the same images, split by superclass
  mini_imagenet:
    taxonomy: {name: mini_imagenet}
    augment: {crop_padding: 8}
    backbone: {mean: [120.396, 115.594, 104.540], std: [70.682, 68.276, 72.545]}
  cifar100:
    taxonomy: {name: cifar100}
    backbone: {mean: [129.304, 124.070, 112.434], std: [68.170, 65.392, 70.418]}
  cifar10:
    taxonomy: {name: cifar10}
    backbone: {mean: [125.307, 122.950, 113.865], std: [62.993, 62.089, 66.705]}
  mnist:
    augment: {crop_padding: 2, flip: false}
    backbone: {mean: [33.318, 33.318, 33.318], std: [78.567, 78.567, 78.567]}
  fashion_mnist:
    taxonomy: {name: fashion_mnist}
    augment: {crop_padding: 2}
    backbone: {mean: [72.940, 72.940, 72.940], std: [90.021, 90.021, 90.021]}
  folder:  # your own images, to which the episodes are fitted
    data: {image_size: 32}
    split: {rare_images: null}
    episodes: &fitted {ways: null, shots: null, queries: null}
    validation: *fitted
    evaluate: *fitted
