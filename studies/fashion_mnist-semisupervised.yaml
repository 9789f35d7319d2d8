# The seven models of table 2 of Ma and Zhang, on data where a CPU trains them to the end.
settings: {task: semisupervised, dataset: fashion_mnist, preset: long}
arms:
  SL: {learner.name: supervised}
  M2: {learner.name: m2}
  M2, S not shared: {learner.name: m2, warp.share_with_decoder: false}
  SHOT-VAE: {learner.name: shot_vae}
seeds: [0, 1, 2]
