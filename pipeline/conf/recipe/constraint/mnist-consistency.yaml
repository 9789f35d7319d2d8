augment: {noise: 0, crop_padding: 0}
distort: {elastic: 0.09}
learner: {distort_labelled: true, confidence: 0, temperature: 0.3}
finetune: {learning_rate: 0.005}
