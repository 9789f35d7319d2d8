# The recipes that the tasks semisupervised and constraint share.
recipes:
  glyphs:  # pooling would lose the place of an accent
    when: {dataset: [glyphs]}
    backbone: {name: conv4}
  folder:  # none of your training images has its label hidden
    when: {dataset: [folder]}
    labels: {fraction: 1.0, per_class: null}
  m2:
    when: {learner: [m2]}
    learner: {weight: 0.0001}
  kingmas_m2:  # z is inferred from the image and its class, and the bound sums over all classes
    when: {dataset: [mnist, fashion_mnist], preset: [long], learner: [m2]}
    learner: {conditional: true, exact_sum: true, weight: 0.02, initial_kl_weight: 4, ramp: 0.7}
  shot_vae:
    when: {learner: [shot_vae]}
    learner: {weight: 0.001}
  nearest_partners:  # with random ones it comes to put every image in one class
    when: {dataset: [mnist, fashion_mnist], preset: [long], learner: [shot_vae]}
    learner: {optimal_match: true}
  semantic:
    when: {learner: [semantic]}
    learner: {weight: 0.0005}
  consistency:  # here Q scales the pseudo-labels instead
    when: {learner: [consistency]}
    constraint: {weight: 0, reconstruction_weight: 0}
  agreement:
    when: {learner: [agreement]}
    learner: {weight: 2, distort_labelled: true}
    constraint: {weight: 10, reconstruction_weight: 0}
  frozen:  # only the linear classifier and S train, on cached features, in less time than compiling would take
    when: {pretrained: [frozen]}
    backbone: {frozen: true}
    learner: {labelled_batch: 256, unlabelled_batch: 512}
    pretrain: &linear {steps: 1000, optimiser: adamw, learning_rate: 0.002, weight_decay: 0.01, drops: null, validate_every: 100}
    finetune: *linear
    warp: {compile: false}
    constraint: {reconstruction_weight: 0}
  finetuned:  # a pretrained network, moved gently
    when: {pretrained: [finetuned]}
    pretrain: {optimiser: adamw, learning_rate: 0.0001, weight_decay: 0.01}
    finetune: {optimiser: adamw, learning_rate: 0.00002, weight_decay: 0.01}
