# Our recipe with the labels of table 3 of Chen and Yin.
settings: {task: constraint, dataset: cifar10, preset: long, learner.name: agreement}
