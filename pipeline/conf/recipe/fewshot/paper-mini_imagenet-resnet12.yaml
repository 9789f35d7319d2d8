episodes: {shots: 15}
head: {label_smoothing: 0.1}
