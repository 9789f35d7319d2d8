# cifar_fs-released_layer's ProtoNet, trained as long as the paper's. It needs a GPU.
settings: {dataset: cifar_fs, preset: paper, head.name: proto, warp: {scaling: released, delta: 50}}
arms:
  symmetric: {warp.form: symmetric}
  hinged: {warp.form: hinged}
seeds: [0, 1, 2]
