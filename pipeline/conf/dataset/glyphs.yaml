taxonomy: {name: glyphs}
split: {held_out: 8}
augment: {crop_padding: 2, flip: false}
