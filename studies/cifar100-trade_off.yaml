# Figure 5 of Ma and Zhang. For figures 8 to 10, add -S labels.fraction=0.05, 0.15 or 0.25.
settings: {task: semisupervised, dataset: cifar100, preset: cpu, learner.name: m2}
arms:
  S shared: {warp.share_with_decoder: true}
  S not shared: {warp.share_with_decoder: false}
grid:
  learner.weight: [0.0001, 0.001, 0.01, 0.1]
