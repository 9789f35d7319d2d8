# The 10 classes of CIFAR-10.
#
# Model-labelled: written by a language model. Siblings exclude each other.
entity:
  animal:
    mammal:
      carnivore: [cat, dog]
      ungulate: [deer, horse]
    bird:
    frog:
  vehicle:
    motor_vehicle: [automobile, truck]
    craft: [airplane, ship]
