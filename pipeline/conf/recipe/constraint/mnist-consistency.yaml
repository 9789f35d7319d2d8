augment: {noise: 0, crop_padding: 0}
learner: {distort_labelled: true, confidence: 0}
