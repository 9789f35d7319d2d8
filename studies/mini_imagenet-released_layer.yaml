# The layer with the scaling of the authors' code, at their δ. The two forms share one pretraining.
settings: {dataset: mini_imagenet, preset: long, head.name: proto, warp: {scaling: released, delta: 50}}
arms:
  symmetric: {warp.form: symmetric}
  hinged: {warp.form: hinged}
