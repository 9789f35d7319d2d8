# The one file to edit. `null` inherits from the task and the preset; docs/settings.md lists every key.
# The two paths must exist, because DVC watches them.
task: fewshot             # fewshot, semisupervised, constraint
dataset: glyphs           # glyphs, cifar_fs, fc100, mini_imagenet, cifar100, cifar10, mnist, fashion_mnist, folder
preset: quick             # quick (minutes), cpu (up to a quarter of an hour on two cores), paper (for a GPU)
seed: 0
device: auto              # auto, cpu, cuda, mps

data:
  path: data/local        # a local copy: archive, image folder or CSV. If it is empty, the data set is fetched
  image_size: null        # the side to which your own images are scaled

taxonomy:
  path: taxonomies        # a taxonomy file, or a folder that holds the data set's own

backbone:
  name: null              # conv4, resnet12, wrn, mlp, cnn; pretrained: timm/resnet18.a1_in1k, facebook/dinov2-small
  frozen: null            # pretrained backbones are frozen unless this is false
  input_size: null        # images are resized to this inside the model

head:                     # fewshot
  name: proto             # proto, ridge, svm

learner:                  # semisupervised and constraint
  name: supervised        # supervised, m2, shot_vae, semantic, or consistency (ours)

labels:                   # semisupervised and constraint: how many training images keep their label
  fraction: null
  per_class: null

pretrain:
  steps: null
  learning_rate: null

finetune:
  steps: null
  learning_rate: null

warp:                     # +W, the warping layer
  enabled: null           # on, except in the task constraint
  delta: null             # null chooses it on validation data; smaller warps more
  anchors: null           # class_centres or batch (the paper's), within_class (ours)

prior:                    # +T, the taxonomy prior
  strength: null          # null chooses it on validation classes

constraint:               # +Q, known class frequencies
  enabled: null           # on in the task constraint
  frequencies: null       # `name: share` lines, or a CSV; null takes a benchmark's true frequencies

evaluate:
  part: test              # use validation while you are still choosing settings
  episodes: null
