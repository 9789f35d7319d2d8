settings: {dataset: cifar_fs, preset: long, head.name: proto}
seeds: [0, 1, 2]
