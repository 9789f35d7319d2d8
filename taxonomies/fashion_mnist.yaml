# The 10 classes of Fashion-MNIST. `t_shirt` is the official "T-shirt/top".
#
# Model-labelled: written by a language model. Siblings exclude each other.
fashion_article:
  garment:
    upper_body_garment:
      light_top: [shirt, t_shirt]
      warm_top: [coat, pullover]
    dress:
    trouser:
  footwear:
    closed_shoe: [ankle_boot, sneaker]
    sandal:
  bag:
