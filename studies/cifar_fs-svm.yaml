settings: {dataset: cifar_fs, preset: long, head.name: svm}
