# The one file to edit. `null` inherits from the preset; docs/settings.md lists every key.
# The two paths must exist, because DVC watches them.
task: fewshot
dataset: glyphs           # glyphs, cifar_fs, fc100, mini_imagenet, or folder for your own images
preset: quick             # quick (minutes), cpu (half an hour on two cores), paper (for a GPU)
seed: 0
device: auto              # auto, cpu, cuda, mps

data:
  path: data/local        # a local copy: archive, image folder or CSV. If it is empty, the data set is fetched
  image_size: null        # the side to which your own images are scaled

taxonomy:
  path: taxonomies        # a taxonomy file, or a folder that holds the data set's own

backbone:
  name: conv4             # conv4, resnet12, or pretrained: timm/resnet18.a1_in1k, facebook/dinov2-small
  frozen: null            # pretrained backbones are frozen unless this is false
  input_size: null        # images are resized to this inside the model

head:
  name: proto             # proto, ridge, svm

pretrain:
  steps: null
  learning_rate: null

finetune:
  steps: null
  learning_rate: null

warp:                     # +W, the warping layer
  enabled: true
  delta: null             # null chooses it on validation classes; smaller warps more
  anchors: null           # class_centres or batch (the paper's), within_class (ours)

prior:                    # +T, the taxonomy prior
  strength: null          # null chooses it on validation classes

evaluate:
  part: test              # use validation while you are still choosing settings
  episodes: null
