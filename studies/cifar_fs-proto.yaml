settings: {dataset: cifar_fs, preset: cpu, head.name: proto}
seeds: [0, 1, 2]
