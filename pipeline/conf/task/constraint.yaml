task: constraint
labels: {per_class: 5, validation_images: 500}
backbone: {name: mlp}
learner: {labelled_batch: 50, unlabelled_batch: 128}
pretrain: {optimiser: adamw, learning_rate: 0.002, weight_decay: 0.01}
finetune: {optimiser: adamw, learning_rate: 0.002, weight_decay: 0.01}
warp: {enabled: false}
constraint: {enabled: true, reconstruction_weight: 1.0}
