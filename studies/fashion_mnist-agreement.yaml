# Our recipe with the labels of table 2 of Chen and Yin.
settings: {task: constraint, dataset: fashion_mnist, preset: cpu, learner.name: agreement}
seeds: [0, 1, 2]
