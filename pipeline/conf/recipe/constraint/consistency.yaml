# Here Q scales the pseudo-labels instead.
constraint: {weight: 0, reconstruction_weight: 0}
