# Table 2 of Ma and Zhang at 10% labels. Each arm gives a model without the warp and one with it.
settings: {task: semisupervised, dataset: cifar100, preset: long}
arms:
  SL: {learner.name: supervised}
  M2: {learner.name: m2}
  M2, S not shared: {learner.name: m2, warp.share_with_decoder: false}
  SHOT-VAE: {learner.name: shot_vae}
  consistency (ours): {learner.name: consistency}
  consistency (ours), threshold 0.5: {learner: {name: consistency, confidence: 0.5}}
