settings: {dataset: mini_imagenet, preset: long}
