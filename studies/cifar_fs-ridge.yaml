settings: {dataset: cifar_fs, preset: cpu, head.name: ridge}
