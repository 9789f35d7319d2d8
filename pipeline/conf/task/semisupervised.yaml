task: semisupervised
labels: {fraction: 0.1}
backbone: {name: wrn, depth: 10, width: 2, stride: 2}
warp:
  delta_grid: [10, 50, 100, 150, 200, 500, 2000, 20000]
