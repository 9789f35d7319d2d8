# Section 5.1 of Ma and Zhang, which follows Lee et al. 2019. An epoch is 1,000 steps. It needs a GPU.
# docs/methods.md lists the differences.
backbone: {last_relu: true}
head: {initial_scale: 1.0}
augment: {jitter: 0.4}
episodes: {ways: 5, shots: 5, queries: 5, per_step: 8, separate_batch_norm: true}
pretrain:
  steps: 60000
  validate_every: 1000
  drops: [[0.333333, 0.06], [0.666667, 0.012], [0.833333, 0.0024]]
# The paper gives no rate for its 20 further epochs. These are the last two of pretraining.
finetune: {steps: 20000, validate_every: 1000, learning_rate: 0.0012, drops: [[0.5, 0.2]]}
warp:
  delta_grid: [0.1, 0.5, 1, 5, 10, 20, 50]
