# The images of CIFAR-FS, split by superclass.
defaults:
  - cifar_fs@_here_
