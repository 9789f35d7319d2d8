settings: {dataset: cifar_fs, preset: long, head.name: ridge, warp: {scaling: paper, form: hinged}}
