settings: {dataset: mini_imagenet, preset: long, warp: {scaling: paper, form: hinged}}
