# Ours: when do frequencies help, and when do they harm? Each arm's baseline is the same learner without Q.
settings: {task: constraint, dataset: mnist, preset: cpu, learner.name: consistency, labels.imbalance: 20}
arms:
  right Q: null
  noisy Q: {constraint.noise: 0.05}
  wrong Q (uniform): {constraint.frequencies: uniform}
