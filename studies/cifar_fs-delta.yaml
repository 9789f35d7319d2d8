# A fine-tune at each δ of the paper's grid, from the network of cifar_fs-proto's first seed.
settings: {dataset: cifar_fs, preset: long, head.name: proto, warp: {scaling: paper, form: hinged}}
grid:
  warp.delta: [0.1, 0.5, 1, 5, 10, 20, 50]
