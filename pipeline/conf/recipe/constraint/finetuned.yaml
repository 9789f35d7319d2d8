defaults:
  - /recipe/semisupervised/finetuned@_here_
