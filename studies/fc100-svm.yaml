settings: {dataset: fc100, preset: long, head: {name: svm, cost: 0.1}, warp: {scaling: paper, form: hinged}}
