# The 17 tags that Chaudhuri et al. (2018) gave the UC Merced aerial images, for `fit --multi-label`.
#
# Model-labelled: written by a language model, from what the words mean and which tags meet in training images.
tree:
  vegetation: [chaparral, field, grass, trees]
  open ground: [bare soil, sand]
  vehicle: [airplane, cars, ship]
  structure: [buildings, dock, mobile home, tanks]
  paved surface: [court, pavement]
  body of water: [sea, water]
siblings_exclude: false
exclusions:
  - [sea, water]
  - [sea, structure]
  - [field, vehicle]
  - [field, structure]
  - [chaparral, body of water]
  - [airplane, body of water]
