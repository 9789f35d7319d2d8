defaults:
  - /recipe/semisupervised/frozen@_here_
