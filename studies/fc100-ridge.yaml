settings: {dataset: fc100, preset: long, head.name: ridge, warp: {scaling: paper, form: hinged}}
