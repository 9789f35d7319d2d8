# The one file to edit. `null` inherits from the task and the preset; docs/settings.md lists every key.
# data.path and taxonomy.path must exist, because DVC watches them.
task: fewshot             # classify (your photos, as `labelwarp fit`); the papers': fewshot, semisupervised, constraint
seed: 0
device: auto              # auto, cpu, cuda, mps

data:
  path: data/local        # class folders or a table of labels; or a local copy of `dataset`, which is fetched if this is empty
  unlabelled: null        # classify: folders of images without labels
  descriptions: null      # classify: a text for each class
  classes: null           # classify: a file that lists the classes
  all_leaves: null        # classify: make every leaf of the taxonomy a class
  multi_label: null       # classify: true if an image may have several labels
  image_size: null        # the papers' tasks: the side to which your own images are scaled

taxonomy:
  path: taxonomies        # a taxonomy file, or a folder that holds the data set's own

classify:
  encoders: null          # names or folders; SigLIP and DINOv2 by default
  use_names: null         # false does not read the class names as text
  precision: null         # int8, bfloat16 or float32
  small: null             # true ships only the smallest encoder
  tune: null              # true trains the small encoder on the labels
  normal: null            # the class without faults, for an anomaly score
  catch: null             # the per cent to catch of a class, a group or abnormal, as in {abnormal: 90}
  max_error: null         # back off, so that about this per cent of answers are false

warp:                     # +W, the warping layer
  enabled: null           # on, except in the task constraint
  form: null              # symmetric (plain whitening) or hinged (equation 12); classify: compare tries both
  scaling: null           # the papers' tasks: paper (equation 12) or released (the authors' code)
  delta: null             # the papers' tasks: null chooses it on validation data; smaller warps more
  anchors: null           # the papers' tasks: class_centres or batch (the paper's), within_class (ours)

constraint:               # +Q, known class frequencies
  enabled: null           # on in the tasks classify and constraint
  frequencies: null       # `name: share` lines, or a table; null takes a benchmark's true frequencies

# The rest is for the papers' tasks.
dataset: glyphs           # glyphs, cifar_fs, fc100, mini_imagenet, cifar100, cifar10, mnist, fashion_mnist, folder
preset: quick             # quick (minutes), cpu (a quarter of an hour), long (up to two hours), paper (for a GPU)

backbone:
  name: null              # conv4, resnet12, wrn, mlp, cnn; pretrained: timm/resnet18.a1_in1k, facebook/dinov2-small
  frozen: null            # pretrained backbones are frozen unless this is false
  input_size: null        # images are resized to this inside the model

head:                     # fewshot
  name: proto             # proto, ridge, svm

learner:                  # semisupervised and constraint
  name: supervised        # supervised, m2, shot_vae, semantic; ours: consistency, agreement

labels:                   # semisupervised and constraint: how many training images keep their label
  fraction: null
  per_class: null

pretrain:
  steps: null
  learning_rate: null

finetune:
  steps: null
  learning_rate: null

prior:                    # +T, the taxonomy prior
  strength: null          # null chooses it on validation classes

evaluate:
  part: test              # use validation while you are still choosing settings
  episodes: null
