# M2 with the networks and the 100 labels of Kingma et al. 2014, who report 88%.
settings: {task: semisupervised, dataset: mnist, preset: long, warp.enabled: false}
arms:
  SL: {learner.name: supervised}
  M2: {learner.name: m2}
  M2, constant KL weight: {learner: {name: m2, initial_kl_weight: 1}}
seeds: [0, 1, 2]
