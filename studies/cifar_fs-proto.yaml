settings: {dataset: cifar_fs, preset: long, head.name: proto, warp: {scaling: paper, form: hinged}}
seeds: [0, 1, 2]
