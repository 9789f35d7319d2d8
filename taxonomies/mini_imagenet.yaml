# Drafted by `labelwarp taxonomy wordnet` from WordNet 3.0 Copyright 2006 by Princeton University.
# A name listed twice is one class with two parents.
tree:
  entity:
    physical_entity:
      matter:
        nutriment:
          dish:
            consomme:
            hotdog:
          trifle:
        orange:
      object:
        geological_formation:
          cliff:
          coral_reef:
        whole:
          artifact:
            covering:
              clog:
              garment:
                miniskirt:
                poncho:
              prayer_rug:
              protective_covering:
                cuirass:
                fire_screen:
                holster:
                roof:
                  dome:
                  tile_roof:
                theater_curtain:
            dishrag:
            instrumentality:
              container:
                ashcan:
                box:
                  carton:
                  crate:
                  pencil_box:
                cocktail_shaker:
                mixing_bowl:
                vessel_group:
                  barrel:
                  beer_bottle:
                  vase:
                wheeled_vehicle:
                  self-propelled_vehicle:
                    garbage_truck:
                    tank:
                  unicycle:
              conveyance:
                school_bus:
                vehicle:
                  military_vehicle:
                    aircraft_carrier:
                    tank:
                  missile:
                  vessel:
                    aircraft_carrier:
                    catamaran:
                    yawl:
                  wheeled_vehicle:
              device:
                fastener:
                  combination_lock:
                  hair_slide:
                instrument:
                  hourglass:
                  weapon:
                    cannon:
                    missile:
                mechanical_device:
                  carousel:
                  reel:
                musical_instrument:
                  keyboard_instrument:
                    organ:
                    upright:
                  percussion_instrument:
                    chime:
                    upright:
                  stringed_instrument:
                    electric_guitar:
                    upright:
                  wind_instrument:
                    oboe:
                    organ:
                slot:
                snorkel:
                solar_dish:
                spider_web:
              equipment:
                gymnastic_apparatus:
                  horizontal_bar:
                  parallel_bars:
                iPod:
                photocopier:
              furnishing:
                file:
                prayer_rug:
                theater_curtain:
              lipstick:
              pan:
                frying_pan:
                wok:
            stage:
            structure:
              scoreboard:
              shop:
                bookshop:
                tobacco_shop:
              worm_fence:
          fruit:
            ear:
            orange:
          organism:
            animal:
              invertebrate:
                arthropod:
                  harvestman:
                  insect:
                    ant:
                    beetle:
                      ladybug:
                      rhinoceros_beetle:
                  king_crab:
                jellyfish:
                nematode:
              vertebrate:
                bird:
                  goose:
                  oscine:
                    house_finch:
                    robin:
                  toucan:
                diapsid:
                  green_mamba:
                  triceratops:
                placental:
                  carnivore:
                    black-footed_ferret:
                    canine:
                      African_hunting_dog:
                      Arctic_fox:
                      dog:
                        dalmatian:
                        hunting_dog:
                          hound:
                            Ibizan_hound:
                            Saluki:
                            Walker_hound:
                          sporting_dog:
                            golden_retriever:
                            Gordon_setter:
                        miniature_poodle:
                        Newfoundland:
                        working_dog:
                          boxer:
                          French_bulldog:
                          komondor:
                          malamute:
                          Tibetan_mastiff:
                      white_wolf:
                    lion:
                    meerkat:
                  dugong:
                  three-toed_sloth:
                rock_beauty:
            bolete:
    street_sign:
aliases:
  African_hunting_dog: [n02116738]
  Arctic_fox: [n02120079]
  French_bulldog: [n02108915]
  Gordon_setter: [n02101006]
  Ibizan_hound: [n02091244]
  Newfoundland: [n02111277]
  Saluki: [n02091831]
  Tibetan_mastiff: [n02108551]
  Walker_hound: [n02089867]
  aircraft_carrier: [n02687172]
  ant: [n02219486]
  ashcan: [n02747177]
  barrel: [n02795169]
  beer_bottle: [n02823428]
  black-footed_ferret: [n02443484]
  bolete: [n13054560]
  bookshop: [n02871525]
  boxer: [n02108089]
  cannon: [n02950826]
  carousel: [n02966193]
  carton: [n02971356]
  catamaran: [n02981792]
  chime: [n03017168]
  cliff: [n09246464]
  clog: [n03047690]
  cocktail_shaker: [n03062245]
  combination_lock: [n03075370]
  consomme: [n07584110]
  coral_reef: [n09256479]
  crate: [n03127925]
  cuirass: [n03146219]
  dalmatian: [n02110341]
  dishrag: [n03207743]
  dome: [n03220513]
  dugong: [n02074367]
  ear: [n13133613]
  electric_guitar: [n03272010]
  file: [n03337140]
  fire_screen: [n03347037]
  frying_pan: [n03400231]
  garbage_truck: [n03417042]
  golden_retriever: [n02099601]
  goose: [n01855672]
  green_mamba: [n01749939]
  hair_slide: [n03476684]
  harvestman: [n01770081]
  holster: [n03527444]
  horizontal_bar: [n03535780]
  hotdog: [n07697537]
  hourglass: [n03544143]
  house_finch: [n01532829]
  iPod: [n03584254]
  jellyfish: [n01910747]
  king_crab: [n01981276]
  komondor: [n02105505]
  ladybug: [n02165456]
  lion: [n02129165]
  lipstick: [n03676483]
  malamute: [n02110063]
  meerkat: [n02138441]
  miniature_poodle: [n02113712]
  miniskirt: [n03770439]
  missile: [n03773504]
  mixing_bowl: [n03775546]
  nematode: [n01930112]
  oboe: [n03838899]
  orange: [n07747607]
  organ: [n03854065]
  parallel_bars: [n03888605]
  pencil_box: [n03908618]
  photocopier: [n03924679]
  poncho: [n03980874]
  prayer_rug: [n03998194]
  reel: [n04067472]
  rhinoceros_beetle: [n02174001]
  robin: [n01558993]
  rock_beauty: [n02606052]
  school_bus: [n04146614]
  scoreboard: [n04149813]
  slot: [n04243546]
  snorkel: [n04251144]
  solar_dish: [n04258138]
  spider_web: [n04275548]
  stage: [n04296562]
  street_sign: [n06794110]
  tank: [n04389033]
  theater_curtain: [n04418357]
  three-toed_sloth: [n02457408]
  tile_roof: [n04435653]
  tobacco_shop: [n04443257]
  toucan: [n01843383]
  triceratops: [n01704323]
  trifle: [n07613480]
  unicycle: [n04509417]
  upright: [n04515003]
  vase: [n04522168]
  white_wolf: [n02114548]
  wok: [n04596742]
  worm_fence: [n04604644]
  yawl: [n04612504]
