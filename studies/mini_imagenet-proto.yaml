settings: {dataset: mini_imagenet, preset: cpu}
