# The 100 fine classes of CIFAR-100.
#
# Model-labelled: written by a language model, with WordNet's is-a relations as the guide. Where
# WordNet offers a choice, things that look alike are grouped. A name listed twice is one class with
# two parents (a whale is an aquatic mammal and a sea animal). Siblings exclude each other unless
# they share a descendant.
entity:
  animal:
    mammal:
      primate:
        person:
          child: [baby, boy, girl]
          adult: [man, woman]
          female_person: [girl, woman]
          male_person: [boy, man]
        chimpanzee:
      land_mammal:
        carnivore:
          big_cat: [leopard, lion, tiger]
          canine: [fox, wolf]
          small_carnivore: [otter, raccoon, skunk]
          bear:
        large_herbivore:
          ungulate: [camel, cattle]
          elephant:
          kangaroo:
        small_mammal:
          mouselike_mammal: [hamster, mouse, possum, shrew]
          gnawing_mammal: [beaver, porcupine, rabbit, squirrel]
      aquatic_mammal:
        cetacean: [dolphin, whale]
        semiaquatic_mammal: [beaver, otter, seal]
    sea_animal:
      fish:
        bony_fish: [aquarium_fish, flatfish, trout]
        cartilaginous_fish: [ray, shark]
        flat_bodied_fish: [flatfish, ray]
      large_sea_animal: [cetacean, shark]
      turtle:
    reptile:
      lizardlike_reptile: [crocodile, dinosaur, lizard]
      snake:
      turtle:
    invertebrate:
      arthropod:
        insect:
          flying_insect: [bee, butterfly]
          crawling_insect: [beetle, caterpillar, cockroach]
        crustacean: [crab, lobster]
        spider:
      soft_bodied_invertebrate: [caterpillar, snail, worm]
    legless_animal: [snake, worm]
  vegetation:
    tree:
      broadleaf_tree: [maple_tree, oak_tree, willow_tree]
      evergreen_tree: [palm_tree, pine_tree]
    flower:
      cupped_flower: [poppy, rose, tulip]
      orchid:
      sunflower:
    produce:
      fruit: [apple, orange, pear, sweet_pepper]
      mushroom:
    forest:
  artifact:
    vehicle:
      two_wheeler: [bicycle, motorcycle]
      motor_vehicle:
        road_vehicle: [bus, motorcycle, pickup_truck]
        off_road_vehicle: [lawn_mower, tank, tractor]
      public_transport: [bus, streetcar, train]
      rocket:
    household_object:
      furniture:
        seat: [chair, couch]
        bedroom_furniture: [bed, wardrobe]
        upholstered_furniture: [bed, couch]
        table:
      container:
        dish: [bowl, cup, plate]
        drink_container: [bottle, can, cup]
      device:
        electronic_equipment: [keyboard, telephone, television]
        clock:
        lamp:
    structure:
      building: [castle, house, skyscraper]
      way: [bridge, road]
    tall_artifact: [rocket, skyscraper]
  landscape:
    open_landscape: [cloud, mountain, plain, road, sea]
    forest:
