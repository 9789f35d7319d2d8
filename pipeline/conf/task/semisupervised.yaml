defaults: [_self_, /partly_labelled@_here_]

settings:
  labels: {fraction: 0.1}
  backbone: {name: wrn, depth: 10, stride: 2}
  warp: {delta_grid: [10, 50, 100, 150, 200, 500, 2000, 20000]}

presets:
  quick:  # minutes on two cores
    learner: {labelled_batch: 32, unlabelled_batch: 32, ramp: 0.3}
    pretrain: {steps: 500, optimiser: muon, validate_every: 125}
    finetune: {steps: 150, optimiser: muon, learning_rate: 0.02, validate_every: 50}
  cpu:  # twelve minutes on one core for the slowest learner, SHOT-VAE
    learner: {ramp: 0.3, confidence: 0.3}
    pretrain: {steps: 1000, optimiser: muon, learning_rate: 0.15}
    finetune: {steps: 200, optimiser: muon, learning_rate: 0.02, validate_every: 100}
  long:  # half an hour to two hours on one core
    backbone: {bfloat16: true}
    learner: {ramp: 0.3}
    pretrain: {steps: 12000, optimiser: muon, learning_rate: 0.15, validate_every: 1000, keep: last}
    finetune: {steps: 3000, optimiser: muon, learning_rate: 0.03, validate_every: 500, keep: last}
  # Section 5.2 of Ma and Zhang, which follows Feng et al. 2020: 400 epochs, then 300 with the warp.
  # An epoch is 47 steps, one pass over the unlabelled images at 10% labels.
  paper:
    labels: {validation_images: null}
    backbone: {depth: 28, stride: 1}
    learner: {labelled_batch: 768, unlabelled_batch: 768, decoder_width: 64}
    pretrain: {steps: 18800, validate_every: 470, drops: [[0.0, 0.2], [0.0025, 1.0]]}
    finetune: {steps: 14100, validate_every: 470, drops: [[0.333333, 0.1], [0.666667, 0.01], [0.833333, 0.001]]}

recipes:
  supervised:  # SSL+W: without a decoder, the anchors are the only way in for unlabelled images
    when: {learner: [supervised]}
    warp: {unlabelled_anchors: 500}
  digits_and_clothes:  # 100 labels, as in Kingma et al. 2014, whose decoder this is
    when: {dataset: [mnist, fashion_mnist], preset: [long]}
    labels: {per_class: 10, imbalance: 1}
    augment: {crop_padding: 0, flip: false}
    backbone: {name: mlp}
    learner: {labelled_batch: 50, unlabelled_batch: 100, latent: 50, decoder: perceptron}
    pretrain: {steps: 15000, optimiser: adamw, learning_rate: 0.002, weight_decay: 0.01, validate_every: 1000}
    finetune: {steps: 5000, optimiser: adamw, learning_rate: 0.0005, weight_decay: 0.01, validate_every: 1000}
