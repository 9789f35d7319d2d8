# Our recipe, which is in neither paper. The baseline is the same recipe without +Q.
settings: {task: constraint, dataset: mnist, preset: cpu, learner.name: agreement, labels.per_class: 1}
seeds: [0, 1, 2]
