stages:
  configure:
    cmd: python3 pipeline/run.py configure
    deps:
      - pipeline/stages/configure.py
      - pipeline/conf
      - src/labelwarp/project
      - src/labelwarp/research/settings.py
      - src/labelwarp/taxonomy/frequencies.py
      - src/labelwarp/readers
      - taxonomies  # for a table of frequencies
    params:
      - params.yaml:
    outs:
      - pipeline/resolved.yaml: {cache: false}

  download:
    cmd: python3 pipeline/run.py download
    deps:
      - pipeline/stages/download.py
      - ${data.path}
      - src/labelwarp/research/data/sources
      - src/labelwarp/research/data/cache.py
      - src/labelwarp/research/data/image_set.py
      - src/labelwarp/readers
      - src/labelwarp/images
    params:
      - pipeline/resolved.yaml: [dataset, data]
    outs:
      - data/manifest.json
      - reports/timings/download.json

  taxonomy:
    cmd: python3 pipeline/run.py taxonomy
    deps:
      - pipeline/stages/taxonomy.py
      - ${taxonomy.path}
      - taxonomies  # for the names and aliases files
      - data/manifest.json
      - src/labelwarp/project/class_taxonomy.py
      - src/labelwarp/readers
      - src/labelwarp/taxonomy
    params:
      - pipeline/resolved.yaml: [taxonomy]
    outs:
      - data/taxonomy.json

  # A bad taxonomy stops the run here. An edit that leaves the split as it was reruns no pretraining.
  split:
    cmd: python3 pipeline/run.py split
    deps:
      - pipeline/stages/split.py
      - data/manifest.json
      - data/taxonomy.json
      - src/labelwarp/research/data
      - src/labelwarp/rows.py
      - src/labelwarp/research/task.py
      - src/labelwarp/research/fewshot
      - src/labelwarp/research/partly_labelled
      - src/labelwarp/taxonomy
    params:
      - pipeline/resolved.yaml: [task, seed, device, backbone, split, labels, head, learner, episodes, validation, constraint, evaluate]
    outs:
      - data/split.safetensors
      - reports/timings/split.json

  # The training stages name their files one by one, so that an edit to the scoring retrains nothing.
  pretrain-baseline:
    cmd: python3 pipeline/run.py pretrain-baseline
    deps:
      - pipeline/stages/pretrain_baseline.py
      - data/manifest.json
      - data/split.safetensors
      - src/labelwarp/research/data
      - src/labelwarp/research/losses
      - src/labelwarp/research/networks
      - src/labelwarp/research/task.py
      - src/labelwarp/rows.py
      - src/labelwarp/research/fewshot/heads
      - src/labelwarp/research/fewshot/model.py
      - src/labelwarp/research/fewshot/objective.py
      - src/labelwarp/research/fewshot/pretraining.py
      - src/labelwarp/research/fewshot/accuracy.py
      - src/labelwarp/research/fewshot/episodes.py
      - src/labelwarp/research/fewshot/split.py
      - src/labelwarp/research/fewshot/task.py
      - src/labelwarp/research/partly_labelled/batch.py
      - src/labelwarp/research/partly_labelled/generative.py
      - src/labelwarp/research/partly_labelled/learners.py
      - src/labelwarp/research/partly_labelled/model.py
      - src/labelwarp/research/partly_labelled/objective.py
      - src/labelwarp/research/partly_labelled/split.py
      - src/labelwarp/research/partly_labelled/task.py
      - src/labelwarp/research/training
    params:
      - pipeline/resolved.yaml: [task, seed, device, processes, backbone, head.pretrain_with, head.initial_scale, head.label_smoothing, learner, augment, distort, episodes, validation, split, pretrain]
    outs:
      - models/baseline.safetensors
      - reports/curves/baseline.json
      - reports/timings/pretrain-baseline.json

  finetune-control:
    cmd: python3 pipeline/run.py finetune-control
    deps:
      - pipeline/stages/finetune_control.py
      - data/manifest.json
      - data/split.safetensors
      - models/baseline.safetensors
      - src/labelwarp/research/data
      - src/labelwarp/research/losses
      - src/labelwarp/research/networks
      - src/labelwarp/research/task.py
      - src/labelwarp/rows.py
      - src/labelwarp/research/fewshot/heads
      - src/labelwarp/research/fewshot/model.py
      - src/labelwarp/research/fewshot/objective.py
      - src/labelwarp/research/fewshot/accuracy.py
      - src/labelwarp/research/fewshot/episodes.py
      - src/labelwarp/research/fewshot/split.py
      - src/labelwarp/research/fewshot/task.py
      - src/labelwarp/research/partly_labelled/batch.py
      - src/labelwarp/research/partly_labelled/generative.py
      - src/labelwarp/research/partly_labelled/learners.py
      - src/labelwarp/research/partly_labelled/model.py
      - src/labelwarp/research/partly_labelled/objective.py
      - src/labelwarp/research/partly_labelled/split.py
      - src/labelwarp/research/partly_labelled/task.py
      - src/labelwarp/research/training
    params:
      - pipeline/resolved.yaml: [task, seed, device, processes, backbone, head, learner, augment, distort, episodes, validation, split, finetune]
    outs:
      - models/control.safetensors
      - reports/curves/control.json
      - reports/timings/finetune-control.json

  insert-warp-and-finetune:
    cmd: python3 pipeline/run.py insert-warp-and-finetune
    deps:
      - pipeline/stages/insert_warp_and_finetune.py
      - data/manifest.json
      - data/split.safetensors
      - data/taxonomy.json
      - models/baseline.safetensors
      - models/control.safetensors
      - reports/curves/control.json
      - src/labelwarp/research/data
      - src/labelwarp/research/losses
      - src/labelwarp/research/networks
      - src/labelwarp/research/task.py
      - src/labelwarp/rows.py
      - src/labelwarp/research/fewshot/heads
      - src/labelwarp/research/fewshot/model.py
      - src/labelwarp/research/fewshot/objective.py
      - src/labelwarp/research/fewshot/accuracy.py
      - src/labelwarp/research/fewshot/episodes.py
      - src/labelwarp/research/fewshot/split.py
      - src/labelwarp/research/fewshot/task.py
      - src/labelwarp/research/partly_labelled/batch.py
      - src/labelwarp/research/partly_labelled/generative.py
      - src/labelwarp/research/partly_labelled/learners.py
      - src/labelwarp/research/partly_labelled/model.py
      - src/labelwarp/research/partly_labelled/objective.py
      - src/labelwarp/research/partly_labelled/split.py
      - src/labelwarp/research/partly_labelled/task.py
      - src/labelwarp/research/training
      - src/labelwarp/research/prototypes/scoring.py
      - src/labelwarp/research/partly_labelled/constraint.py
      - src/labelwarp/taxonomy
      - src/labelwarp/warp
    params:
      - pipeline/resolved.yaml: [task, seed, device, processes, backbone, head, learner, augment, distort, episodes, validation, split, finetune, warp, constraint]
    outs:
      - models/finetuned.safetensors
      - reports/curves/finetuned.json
      - reports/curves/delta.json
      - reports/timings/insert-warp-and-finetune.json

  evaluate:
    cmd: python3 pipeline/run.py evaluate
    deps:
      - pipeline/stages/evaluate.py
      - data/manifest.json
      - data/split.safetensors
      - data/taxonomy.json
      - models/control.safetensors
      - models/finetuned.safetensors
      - src/labelwarp/research/data
      - src/labelwarp/research/evaluation
      - src/labelwarp/model_file
      - src/labelwarp/research/losses
      - src/labelwarp/research/networks
      - src/labelwarp/rows.py
      - src/labelwarp/research/task.py
      - src/labelwarp/research/fewshot
      - src/labelwarp/research/partly_labelled
      - src/labelwarp/taxonomy
      - src/labelwarp/research/training
      - src/labelwarp/warp
    params:
      - pipeline/resolved.yaml: [task, device, head, learner, split, validation, prior, evaluate]
    outs:
      - reports/comparison.json
      - reports/exhibits.json
      - reports/timings/evaluate.json
    metrics:
      - reports/metrics.json: {cache: false}

  gather:
    cmd: python3 pipeline/run.py gather
    deps:
      - pipeline/stages/gather.py
      - pipeline/resolved.yaml
      - data/manifest.json
      - reports/comparison.json
      - reports/curves
      - reports/timings/download.json
      - reports/timings/split.json
      - reports/timings/pretrain-baseline.json
      - reports/timings/finetune-control.json
      - reports/timings/insert-warp-and-finetune.json
      - reports/timings/evaluate.json
      - src/labelwarp/project/results.py
    outs:
      - reports/run.json: {cache: false}

  export:
    cmd: python3 pipeline/run.py export
    deps:
      - pipeline/stages/export.py
      - data/manifest.json
      - data/split.safetensors
      - data/taxonomy.json
      - models/finetuned.safetensors
      - src/labelwarp/research/data
      - src/labelwarp/model_file
      - src/labelwarp/research/networks
      - src/labelwarp/rows.py
      - src/labelwarp/research/task.py
      - src/labelwarp/research/fewshot
      - src/labelwarp/research/partly_labelled
      - src/labelwarp/taxonomy
      - src/labelwarp/research/training
      - src/labelwarp/warp
      - src/labelwarp/research/export/encoder.py
      - src/labelwarp/images
    params:
      - pipeline/resolved.yaml: [task, device, split]
    outs:
      - models/encoder.onnx
      - models/classifier.onnx

  benchmark:
    cmd: python3 pipeline/run.py benchmark
    deps:
      - pipeline/stages/benchmark.py
      - models/encoder.onnx
      - src/labelwarp/research/export
      - src/labelwarp/model_file/runtime.py
      - src/labelwarp/timing.py
    params:
      - pipeline/resolved.yaml: [device]
    outs:
      - reports/inference_speed.json

  report:
    cmd: python3 pipeline/run.py report
    deps:
      - pipeline/stages/report.py
      - data/taxonomy.json
      - reports/run.json
      - reports/exhibits.json
      - reports/inference_speed.json
      - reports/curves
      - src/labelwarp/project/results.py
      - src/labelwarp/research/report
      - src/labelwarp/taxonomy
    outs:
      - reports/arms.csv: {cache: false}
      - reports/report.md: {cache: false}
      - reports/report.html
      - reports/figures: {cache: false}

plots:
  - validation accuracy:
      x: step
      y:
        reports/curves/control.json: validation
        reports/curves/finetuned.json: validation
  - pretraining:
      x: step
      y:
        reports/curves/baseline.json: validation
  - accuracy against delta:
      x: delta
      y:
        reports/curves/delta.json: validation
