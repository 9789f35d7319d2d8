episodes: {shots: 10}
