# M2 with the networks and the 100 labels of Kingma et al. 2014, who report 88%.
settings: {task: semisupervised, dataset: mnist, preset: long, warp.enabled: false}
arms:
  SL: {learner.name: supervised}
  M2: {learner.name: m2}
seeds: [0, 1, 2]
