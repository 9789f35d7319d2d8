# M2 as Kingma et al. 2014 ran it, with 100 labels. They report 88%.
settings: {task: semisupervised, dataset: mnist, preset: long, warp.enabled: false}
arms:
  SL: {learner.name: supervised}
  M2: {learner.name: m2}
seeds: [0, 1, 2]
