"""One classifier and a list of losses: the tasks `semisupervised` and `constraint`."""
