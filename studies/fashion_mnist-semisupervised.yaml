# The seven models of table 2 of Ma and Zhang, on data where a CPU trains them to the end.
# δ is the strongest of their grid: validation accuracy is flat across it, and its weak end changes nothing.
settings: {task: semisupervised, dataset: fashion_mnist, preset: long, warp.delta: 10}
arms:
  SL: {learner.name: supervised}
  M2: {learner.name: m2}
  M2, S not shared: {learner.name: m2, warp.share_with_decoder: false}
  SHOT-VAE: {learner.name: shot_vae}
  # Our control: the relations no longer count, so what S still learns comes from the decoder.
  M2, δ = 20,000: {learner.name: m2, warp.delta: 20000}
seeds: [0, 1, 2]
