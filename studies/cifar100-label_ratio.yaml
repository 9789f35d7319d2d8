# Figure 3 of Ma and Zhang. For figure 4, add -S dataset=mini_imagenet --name mini_imagenet-label_ratio.
settings: {task: semisupervised, dataset: cifar100, preset: long}
arms:
  SL: {learner.name: supervised}
  M2: {learner.name: m2}
  SHOT-VAE: {learner.name: shot_vae}
grid:
  labels.fraction: [0.05, 0.1, 0.15, 0.25]
