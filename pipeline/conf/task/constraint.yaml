defaults: [_self_, /partly_labelled@_here_]

settings:
  labels: {per_class: 5, validation_images: 500}
  backbone: {name: mlp}
  learner: {labelled_batch: 50, unlabelled_batch: 128}
  pretrain: &adamw {optimiser: adamw, learning_rate: 0.002, weight_decay: 0.01}
  finetune: *adamw
  warp: {enabled: false}
  constraint: {enabled: true, reconstruction_weight: 1.0}

presets:
  quick:  # minutes on two cores
    pretrain: {steps: 200, validate_every: 100}
    finetune: {steps: 300, validate_every: 100}
  cpu:  # a few minutes on two cores with the perceptron
    pretrain: {steps: 300, validate_every: 100}
    finetune: {steps: 1500, validate_every: 100}
  long:
    backbone: {bfloat16: true}
    pretrain: {steps: 1000, validate_every: 250}
    finetune: {steps: 8000, validate_every: 400}
  # Appendix C of Chen and Yin, with the constraint from the first step. The paper gives no duration; this is
  # that of Xu et al. 2018, whose network it takes.
  paper:
    backbone: {dropout: 0.5}
    finetune: {steps: 50000, optimiser: sgd, learning_rate: 0.001, drops: [], weight_decay: 0}

recipes:
  mnist:  # appendix C.2. Strokes bend, but they do not change colour
    when: {dataset: [mnist]}
    labels: {imbalance: 1}
    augment: {noise: 0.3}
    distort: {elastic: 0.06, jitter: 0, cutout: 0}
  consistency_on_mnist:
    when: {dataset: [mnist], learner: [consistency]}
    augment: {noise: 0, crop_padding: 0}
    distort: {elastic: 0.09}
    learner: {distort_labelled: true, confidence: 0, temperature: 0.3}
    finetune: {learning_rate: 0.005}
  our_recipe:  # from the first step, and no validation label chooses anything
    when: {learner: [agreement]}
    backbone: {name: small_cnn}
    learner: {labelled_batch: 20, finetune_ramp: 0.3}
    pretrain: {steps: 0}
    finetune: {learning_rate: 0.005, weight_decay: 0.02, keep: last}
  our_recipe_on_a_cpu:
    when: {learner: [agreement], preset: [cpu]}
    backbone: {bfloat16: true}
    finetune: {steps: 2000}
  our_recipe_on_mnist:
    when: {dataset: [mnist], learner: [agreement]}
    augment: {noise: 0, crop_padding: 0}
    distort: {rotation: 17, shift: 0.1, elastic: 0.09}
  fashion_mnist:
    when: {dataset: [fashion_mnist]}
    labels: {imbalance: 1}
    augment: {noise: 0.3}
    distort: {rotation: 10, stretch: 0.1, shift: 0.07, jitter: 0.4}
  cifar10:
    when: {dataset: [cifar10]}
    labels: {imbalance: 1, per_class: 200}
    backbone: {name: cnn}
  narrow_cnn:  # a step of the CNN costs many times one of the perceptron
    when: {preset: [cpu], dataset: [cifar10]}
    backbone: {width: 1}
  glyph_batches:
    when: {dataset: [glyphs]}
    learner: {labelled_batch: 32, unlabelled_batch: 64}
  photos:
    when: {dataset: [folder]}
    backbone: {name: wrn, depth: 10, stride: 2}
