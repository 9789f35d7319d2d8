settings: {}

presets:
  quick:  # minutes on two cores
    head: {pretrain_with: cosine}
    pretrain: {steps: 400, optimiser: muon, validate_every: 100}
    finetune: {steps: 100, optimiser: muon, learning_rate: 0.01, validate_every: 50}
    validation: {episodes: 500}
  cpu:  # twelve minutes on one core, for Conv4 at 32 pixels
    head: {pretrain_with: cosine}
    pretrain: {steps: 2000, optimiser: muon, learning_rate: 0.15, validate_every: 2000}
    finetune: {steps: 200, optimiser: muon, learning_rate: 0.005, validate_every: 200}
    validation: {episodes: 1000}
  long:  # the paper's protocol on a sixteenth of its images, with a full cycle of the rate in each phase
    backbone: {last_relu: true, bfloat16: true}
    head: {initial_scale: 1.0}
    augment: {jitter: 0.4}
    episodes: {ways: 5, shots: 5, queries: 5, per_step: 2, separate_batch_norm: true}
    pretrain: {steps: 15000, learning_rate: 0.1, validate_every: 1500, keep: last}
    finetune: {steps: 5000, learning_rate: 0.05, validate_every: 1000, keep: last}
    validation: {episodes: 1000}
  paper:  # section 5.1 of Ma and Zhang, which follows Lee et al. 2019. An epoch is 1,000 steps
    backbone: {last_relu: true}
    head: {initial_scale: 1.0}
    augment: {jitter: 0.4}
    episodes: {ways: 5, shots: 5, queries: 5, per_step: 8, separate_batch_norm: true}
    pretrain:
      steps: 60000
      validate_every: 1000
      drops: &drops [[0.333333, 0.06], [0.666667, 0.012], [0.833333, 0.0024]]
    # The paper gives no rate for its 20 further epochs. The authors' script starts the schedule again.
    finetune: {steps: 20000, validate_every: 1000, learning_rate: 0.1, drops: *drops}

recipes:
  benchmarks:  # fitted edges did better on CIFAR-FS's validation classes
    when: {dataset: [cifar_fs, fc100, mini_imagenet]}
    prior: {edges: fitted}
  short_glyphs:  # longer training gets nearly every episode right, which leaves the arms nothing to differ by
    when: {preset: [quick], dataset: [glyphs]}
    pretrain: {steps: 60, validate_every: 20}
    warp: {delta_grid: [0.1, 0.5, 1, 5, 10, 20, 50]}
  large_images:  # an 84-pixel image costs seven times as much as a 32-pixel one
    when: {preset: [cpu], dataset: [mini_imagenet]}
    pretrain: {steps: 300}
    finetune: {steps: 30}
  released_layer:  # validation classes chose it for networks trained from scratch; pretrained ones have not tried it
    when: {preset: [long, paper], pretrained: [null]}
    warp: {scaling: released, form: symmetric}
  soft_margin:  # the paper's 0.1 hardly binds after a LayerNorm; cifar_fs-svm_cost chose this
    when: {preset: [long], head: [svm]}
    head: {cost: 0.003}
  linear_heads_on_fc100:
    when: {preset: [long, paper], dataset: [fc100], head: [ridge, svm]}
    episodes: {shots: 10}
  as_many_images_with_ten_shots:
    when: {preset: [long], dataset: [fc100], head: [ridge, svm]}
    pretrain: {steps: 10000, validate_every: 1000}
    finetune: {steps: 3500, validate_every: 700}
  long_with_large_images:
    when: {preset: [long], dataset: [mini_imagenet]}
    pretrain: {steps: 4000, validate_every: 500}
    finetune: {steps: 1250, validate_every: 250}
  resnet12_on_mini_imagenet:
    when: {preset: [paper], dataset: [mini_imagenet], backbone: [resnet12]}
    episodes: {shots: 15}
    head: {label_smoothing: 0.1}
  frozen:  # only the logits' scale and S train, on cached features, in less time than compiling would take
    when: {pretrained: [frozen]}
    backbone: {frozen: true}
    head: {pretrain_with: null}
    pretrain: {steps: 0}
    finetune: {steps: 200, optimiser: sgd, learning_rate: 0.05, drops: null, validate_every: 100}
    warp: {compile: false}
  finetuned:  # a pretrained network, moved gently
    when: {pretrained: [finetuned]}
    head: {pretrain_with: null}
    pretrain: {optimiser: sgd, learning_rate: 0.001}
    finetune: {optimiser: sgd, learning_rate: 0.0001}
