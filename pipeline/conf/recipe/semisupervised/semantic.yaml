learner: {weight: 0.0005}
