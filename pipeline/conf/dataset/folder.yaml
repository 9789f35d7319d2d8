# Your own images. Episodes fit the data.
data: {image_size: 32}
split: {rare_images: null}
episodes: {ways: null, shots: null, queries: null}
validation: {ways: null, shots: null, queries: null}
evaluate: {ways: null, shots: null, queries: null}
