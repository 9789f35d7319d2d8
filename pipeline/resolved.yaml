# Written by the configure stage. Edit params.yaml instead.
task: fewshot
dataset: glyphs
preset: quick
seed: 0
device: auto
processes: 1
data:
  path: data/local
  image_size: null
  skip_damaged: false
  unlabelled: null
  descriptions: null
  classes: null
  all_leaves: null
  encoding: null
  path_column: null
  label_column: null
  split_column: null
  group_column: null
  frequency_column: null
  description_column: null
  image_folder: null
  answers: null
  multi_label: null
  layout: null
  treat: null
  bit_depth: null
  channels: null
classify:
  encoders: null
  use_names: null
  precision: null
  small: null
  tune: null
  normal: null
  catch: null
  max_error: null
split:
  seed: 0
  images_per_class: null
  held_out: 8
  prototype_images: 200
  rare_images: 5
labels:
  fraction: null
  per_class: null
  coarse_fraction: 0.0
  unlabelled_images: null
  validation_images: 2000
  imbalance: null
taxonomy:
  path: taxonomies
  name: glyphs
  format: null
  direction: null
  columns: null
  names: null
  aliases: null
  allow_contradictions: false
backbone:
  name: conv4
  frozen: false
  input_size: null
  last_relu: false
  depth: 28
  width: 2
  stride: 1
  dropout: 0.0
  bfloat16: false
  mirror: false
  mean:
  - 127.5
  - 127.5
  - 127.5
  std:
  - 64.0
  - 64.0
  - 64.0
head:
  name: proto
  pretrain_with: cosine
  initial_scale: 10.0
  label_smoothing: 0.0
  cost: 0.1
learner:
  name: supervised
  weight: 1.0
  ramp: 1.0
  finetune_ramp: 0.0
  labelled_batch: 64
  unlabelled_batch: 64
  distort_labelled: false
  confidence: 0.95
  temperature: 0.5
  sharpening: 0.2
  latent: 128
  initial_kl_weight: 1.0
  conditional: false
  decoder: convolutional
  decoder_width: 16
  pixel_deviation: 0.2
  exact_sum: false
  optimal_match: false
augment:
  crop_padding: 2
  flip: false
  jitter: 0.0
  noise: 0.0
distort:
  rotation: 20.0
  stretch: 0.2
  shift: 0.125
  elastic: 0.0
  jitter: 0.6
  cutout: 0.4
  feature_dropout: 0.5
episodes:
  ways: 20
  shots: 3
  queries: 3
  per_step: 1
  separate_batch_norm: false
validation:
  ways: 5
  shots:
  - 1
  - 5
  queries: 15
  episodes: 500
pretrain:
  steps: 60
  optimiser: muon
  learning_rate: 0.1
  drops: null
  weight_decay: 0.0005
  validate_every: 20
  keep: best
finetune:
  steps: 100
  optimiser: muon
  learning_rate: 0.01
  drops: null
  weight_decay: 0.0005
  validate_every: 50
  keep: best
warp:
  enabled: true
  form: null
  scaling: paper
  delta: null
  delta_grid:
  - 0.1
  - 0.5
  - 1.0
  - 5.0
  - 10.0
  - 20.0
  - 50.0
  steps: 10
  anchors: class_centres
  anchors_per_class: 5
  unlabelled_anchors: 0
  refresh_every: 50
  share_with_decoder: true
  kernel: linear
  joint_start: false
  unit_length: false
  compile: true
constraint:
  enabled: false
  frequencies: known
  unit: null
prior:
  strength: null
  strength_grid:
  - 0.0
  - 0.25
  - 0.5
  - 1.0
  - 2.0
  - 4.0
  - 8.0
  - 16.0
  - 32.0
  - 64.0
  smoothing: 0.3
  edges: equal
  text_encoder: null
evaluate:
  ways: 5
  shots:
  - 1
  - 5
  queries: 15
  episodes: 2000
  part: test
  shuffled_control: true
  whitening_control: true
digests:
  data: null
  models: null
