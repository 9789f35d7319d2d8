# The data-set-wise row of table 1 of Chen and Yin, with the optimiser and the dropout of their appendix C.
settings: {task: constraint, dataset: mnist, preset: paper}
