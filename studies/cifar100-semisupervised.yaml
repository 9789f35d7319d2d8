# Table 2 of Ma and Zhang at 10% labels. Each arm gives a model without the warp and one with it.
settings: {task: semisupervised, dataset: cifar100, preset: long}
arms:
  SL: {learner.name: supervised}
  M2: {learner.name: m2}
  M2, S not shared: {learner.name: m2, warp.share_with_decoder: false}
  SHOT-VAE: {learner.name: shot_vae}
  consistency (ours): {learner.name: consistency}
  consistency (ours), threshold 0.5: {learner: {name: consistency, confidence: 0.5}}
  # Validation picks the weak end of the paper's grid, where the warp is nearly the identity. This is its strong end.
  SL, δ = 10: {learner.name: supervised, warp.delta: 10}
  M2, δ = 10: {learner.name: m2, warp.delta: 10}
  SHOT-VAE, δ = 10: {learner.name: shot_vae, warp.delta: 10}
