defaults:
  - /recipe/semisupervised/shot_vae@_here_
