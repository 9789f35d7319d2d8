# The layer with the scaling of the authors' code, at their δ. The two forms of a head share one pretraining.
# The SVM's cost is the best of cifar_fs-svm_cost.
settings: {dataset: cifar_fs, preset: long, warp: {scaling: released, delta: 50}}
arms:
  proto symmetric: {head.name: proto, warp.form: symmetric}
  proto hinged: {head.name: proto, warp.form: hinged}
  svm symmetric: {head: {name: svm, cost: 0.003}, warp.form: symmetric, seed: 0}
  svm hinged: {head: {name: svm, cost: 0.003}, warp.form: hinged, seed: 0}
seeds: [0, 1, 2]
