# The layer with the scaling of the authors' code, at their δ. The two forms of a head share one pretraining.
settings: {dataset: cifar_fs, preset: long, warp: {scaling: released, delta: 50}}
arms:
  proto symmetric: {head.name: proto, warp.form: symmetric}
  proto hinged: {head.name: proto, warp.form: hinged}
  svm symmetric: {head.name: svm, warp.form: symmetric, seed: 0}
  svm hinged: {head.name: svm, warp.form: hinged, seed: 0}
seeds: [0, 1, 2]
