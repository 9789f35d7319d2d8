settings: {dataset: fc100, preset: long, head.name: proto, warp: {scaling: paper, form: hinged}}
