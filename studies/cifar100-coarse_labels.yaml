# Ours: a further fifth of the images is labelled with a node above its class.
settings: {task: semisupervised, dataset: cifar100, preset: cpu, warp.enabled: false}
arms:
  fine labels only: null
  with coarse labels: {labels.coarse_fraction: 0.2}
seeds: [0, 1, 2]
