# The main job chooses its few weights from the labels, so the presets do not differ.
settings:
  constraint: {enabled: true}  # frequencies count wherever they are given
presets: {quick: {}, cpu: {}, long: {}, paper: {}}
recipes: {}
