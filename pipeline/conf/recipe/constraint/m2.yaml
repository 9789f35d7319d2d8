defaults:
  - /recipe/semisupervised/m2@_here_
