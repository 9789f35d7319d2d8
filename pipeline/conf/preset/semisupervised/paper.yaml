# Section 5.2 of Ma and Zhang, which follows Feng et al. 2020: 400 epochs, then 300 with the warp. It needs a GPU.
# An epoch is 47 steps, one pass over the unlabelled images at 10% labels. docs/semisupervised.md lists the differences.
labels: {validation_images: null}
backbone: {depth: 28, width: 2, stride: 1}
learner: {labelled_batch: 768, unlabelled_batch: 768, decoder_width: 64}
pretrain: {steps: 18800, validate_every: 470, drops: [[0.0, 0.2], [0.0025, 1.0]]}
finetune: {steps: 14100, validate_every: 470, drops: [[0.333333, 0.1], [0.666667, 0.01], [0.833333, 0.001]]}
warp:
  delta_grid: [10, 50, 100, 150, 200, 500]
