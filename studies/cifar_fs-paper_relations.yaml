# Give -S taxonomy.path the folder of the authors' imp.txt and exc.txt, with an aliases.csv from their leaf
# names to CIFAR-100's. One of their classes implies a class that it excludes.
settings: {dataset: cifar_fs, preset: cpu, taxonomy.allow_contradictions: true}
