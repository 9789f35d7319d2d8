# Figure 6 of Ma and Zhang.
settings: {task: semisupervised, dataset: cifar100, preset: long, learner.name: m2}
grid:
  labels.unlabelled_images: [4000, 12000, 36000]
