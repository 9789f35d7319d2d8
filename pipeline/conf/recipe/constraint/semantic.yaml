defaults:
  - /recipe/semisupervised/semantic@_here_
