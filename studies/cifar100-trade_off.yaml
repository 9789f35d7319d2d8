# Figure 5 of Ma and Zhang. For figures 8 to 10, add -S labels.fraction=0.05, 0.15 or 0.25, and a --name.
# The paper's λ from 1e-4 to 0.1 weighs half the squared error. Our likelihood weighs it 25 times as much.
settings: {task: semisupervised, dataset: cifar100, preset: long, learner.name: m2}
arms:
  S shared: {warp.share_with_decoder: true}
  S not shared: {warp.share_with_decoder: false}
grid:
  learner.weight: [0.000004, 0.00004, 0.0004, 0.004]
