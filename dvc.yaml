# Each stage lists its data, then its code; tests/pipeline/test_dependencies.py holds the code to the imports.
# The quotes in `cmd` let Windows find pipeline/run.cmd.
vars:
  - pipeline/watched.yaml

stages:
  locate:
    cmd: '"pipeline/run" locate'
    deps: [
      pipeline/conf,
      pipeline/stages/locate.py, src/labelwarp/images, src/labelwarp/project, src/labelwarp/readers,
      src/labelwarp/taxonomy, src/labelwarp/cells.py, src/labelwarp/errors.py, src/labelwarp/files.py,
      src/labelwarp/keywords.py, src/labelwarp/threads.py, src/labelwarp/timing.py,
      src/labelwarp/research/results.py, src/labelwarp/research/settings.py]
    params:
      - params.yaml:
    outs:
      - pipeline/located.txt: {cache: false}

  configure:
    cmd: '"pipeline/run" configure'
    deps: [
      pipeline/conf, pipeline/located.txt, '${data.path}', '${taxonomy.path}', '${watched[0]}',
      '${watched[1]}', '${watched[2]}', '${watched[3]}', '${watched[4]}', '${watched[5]}', '${watched[6]}',
      '${watched[7]}', '${watched[8]}', '${watched[9]}', '${watched[10]}', '${watched[11]}',
      pipeline/stages/configure.py, src/labelwarp/images, src/labelwarp/project, src/labelwarp/readers,
      src/labelwarp/taxonomy, src/labelwarp/cells.py, src/labelwarp/errors.py, src/labelwarp/files.py,
      src/labelwarp/keywords.py, src/labelwarp/threads.py, src/labelwarp/timing.py,
      src/labelwarp/research/results.py, src/labelwarp/research/settings.py]
    params:
      - params.yaml:
    outs:
      - pipeline/resolved.yaml: {cache: false}

  download:
    cmd: '"pipeline/run" download'
    deps: [
      '${data.path}', '${taxonomy.path}',
      pipeline/stages/download.py, src/labelwarp/encoders, src/labelwarp/heads, src/labelwarp/images,
      src/labelwarp/model_file, src/labelwarp/project, src/labelwarp/readers, src/labelwarp/steps,
      src/labelwarp/taxonomy, src/labelwarp/validation, src/labelwarp/cells.py, src/labelwarp/downloads.py,
      src/labelwarp/errors.py, src/labelwarp/files.py, src/labelwarp/fit_options.py,
      src/labelwarp/keywords.py, src/labelwarp/locks.py, src/labelwarp/rows.py, src/labelwarp/progress.py,
      src/labelwarp/threads.py, src/labelwarp/timing.py, src/labelwarp/research/data,
      src/labelwarp/research/evaluation, src/labelwarp/research/export, src/labelwarp/research/fewshot,
      src/labelwarp/research/losses, src/labelwarp/research/networks, src/labelwarp/research/partly_labelled,
      src/labelwarp/research/training, src/labelwarp/research/results.py, src/labelwarp/research/settings.py,
      src/labelwarp/research/task.py, src/labelwarp/research/tasks.py]
    params:
      - pipeline/resolved.yaml: [
          task, dataset, data, taxonomy, constraint.frequencies, constraint.unit, classify.normal,
          digests.data]
    outs:
      - data/manifest.json
      - reports/timings/download.json

  taxonomy:
    cmd: '"pipeline/run" taxonomy'
    deps: [
      '${taxonomy.path}', data/manifest.json,
      pipeline/stages/taxonomy.py, src/labelwarp/encoders, src/labelwarp/heads, src/labelwarp/images,
      src/labelwarp/model_file, src/labelwarp/project, src/labelwarp/readers, src/labelwarp/steps,
      src/labelwarp/taxonomy, src/labelwarp/validation, src/labelwarp/cells.py, src/labelwarp/downloads.py,
      src/labelwarp/errors.py, src/labelwarp/files.py, src/labelwarp/fit_options.py,
      src/labelwarp/keywords.py, src/labelwarp/locks.py, src/labelwarp/rows.py, src/labelwarp/progress.py,
      src/labelwarp/threads.py, src/labelwarp/timing.py, src/labelwarp/research/data,
      src/labelwarp/research/evaluation, src/labelwarp/research/export, src/labelwarp/research/fewshot,
      src/labelwarp/research/losses, src/labelwarp/research/networks, src/labelwarp/research/partly_labelled,
      src/labelwarp/research/training, src/labelwarp/research/results.py, src/labelwarp/research/settings.py,
      src/labelwarp/research/task.py, src/labelwarp/research/tasks.py]
    params:
      - pipeline/resolved.yaml: [task, taxonomy, digests.data]
    outs:
      - data/taxonomy.json

  # A bad taxonomy stops the run here. An edit that leaves the split as it was trains no network again.
  split:
    cmd: '"pipeline/run" split'
    deps: [
      data/manifest.json, data/taxonomy.json,
      pipeline/stages/split.py, src/labelwarp/encoders, src/labelwarp/heads, src/labelwarp/images,
      src/labelwarp/model_file, src/labelwarp/project, src/labelwarp/readers, src/labelwarp/steps,
      src/labelwarp/taxonomy, src/labelwarp/validation, src/labelwarp/cells.py, src/labelwarp/downloads.py,
      src/labelwarp/errors.py, src/labelwarp/files.py, src/labelwarp/fit_options.py,
      src/labelwarp/keywords.py, src/labelwarp/locks.py, src/labelwarp/rows.py, src/labelwarp/progress.py,
      src/labelwarp/threads.py, src/labelwarp/timing.py, src/labelwarp/research/data,
      src/labelwarp/research/evaluation, src/labelwarp/research/export, src/labelwarp/research/fewshot,
      src/labelwarp/research/losses, src/labelwarp/research/networks, src/labelwarp/research/partly_labelled,
      src/labelwarp/research/training, src/labelwarp/research/results.py, src/labelwarp/research/settings.py,
      src/labelwarp/research/task.py, src/labelwarp/research/tasks.py]
    params:
      - pipeline/resolved.yaml: [
          task, seed, device, backbone, split, labels, head, learner, episodes, validation, constraint,
          evaluate]
    outs:
      - data/split.safetensors
      - reports/timings/split.json

  # Neither this nor the control builds the layer, so an edit to src/labelwarp/warp reruns neither.
  pretrain-baseline:
    cmd: '"pipeline/run" pretrain-baseline'
    deps: [
      data/manifest.json, data/split.safetensors,
      pipeline/stages/pretrain_baseline.py, src/labelwarp/encoders, src/labelwarp/heads,
      src/labelwarp/images, src/labelwarp/model_file, src/labelwarp/project, src/labelwarp/readers,
      src/labelwarp/steps, src/labelwarp/taxonomy, src/labelwarp/validation, src/labelwarp/cells.py,
      src/labelwarp/downloads.py, src/labelwarp/errors.py, src/labelwarp/files.py,
      src/labelwarp/fit_options.py, src/labelwarp/keywords.py, src/labelwarp/locks.py, src/labelwarp/rows.py,
      src/labelwarp/progress.py, src/labelwarp/threads.py, src/labelwarp/timing.py,
      src/labelwarp/research/data, src/labelwarp/research/evaluation, src/labelwarp/research/export,
      src/labelwarp/research/fewshot, src/labelwarp/research/losses, src/labelwarp/research/networks,
      src/labelwarp/research/partly_labelled, src/labelwarp/research/training,
      src/labelwarp/research/results.py, src/labelwarp/research/settings.py, src/labelwarp/research/task.py,
      src/labelwarp/research/tasks.py]
    params:
      - pipeline/resolved.yaml: [
          task, seed, device, processes, backbone, head.pretrain_with, head.initial_scale,
          head.label_smoothing, head.cost, learner, augment, distort, episodes, validation, split, pretrain,
          classify.encoders, classify.precision, classify.normal, data.skip_damaged, digests.models]
    outs:
      - models/baseline.safetensors
      - reports/curves/baseline.json
      - reports/timings/pretrain-baseline.json

  finetune-control:
    cmd: '"pipeline/run" finetune-control'
    deps: [
      data/manifest.json, data/split.safetensors, models/baseline.safetensors,
      pipeline/stages/finetune_control.py, src/labelwarp/encoders, src/labelwarp/heads, src/labelwarp/images,
      src/labelwarp/model_file, src/labelwarp/project, src/labelwarp/readers, src/labelwarp/steps,
      src/labelwarp/taxonomy, src/labelwarp/validation, src/labelwarp/cells.py, src/labelwarp/downloads.py,
      src/labelwarp/errors.py, src/labelwarp/files.py, src/labelwarp/fit_options.py,
      src/labelwarp/keywords.py, src/labelwarp/locks.py, src/labelwarp/rows.py, src/labelwarp/progress.py,
      src/labelwarp/threads.py, src/labelwarp/timing.py, src/labelwarp/research/data,
      src/labelwarp/research/evaluation, src/labelwarp/research/export, src/labelwarp/research/fewshot,
      src/labelwarp/research/losses, src/labelwarp/research/networks, src/labelwarp/research/partly_labelled,
      src/labelwarp/research/training, src/labelwarp/research/results.py, src/labelwarp/research/settings.py,
      src/labelwarp/research/task.py, src/labelwarp/research/tasks.py]
    params:
      - pipeline/resolved.yaml: [
          task, seed, device, processes, backbone, head, learner, augment, distort, episodes, validation,
          split, finetune, classify.use_names, classify.small, classify.tune, classify.normal]
    outs:
      - models/control.safetensors
      - reports/curves/control.json
      - reports/timings/finetune-control.json

  insert-warp-and-finetune:
    cmd: '"pipeline/run" insert-warp-and-finetune'
    deps: [
      data/manifest.json, data/split.safetensors, data/taxonomy.json, models/baseline.safetensors,
      models/control.safetensors, reports/curves/control.json,
      pipeline/stages/insert_warp_and_finetune.py, src/labelwarp/encoders, src/labelwarp/heads,
      src/labelwarp/images, src/labelwarp/model_file, src/labelwarp/project, src/labelwarp/readers,
      src/labelwarp/steps, src/labelwarp/taxonomy, src/labelwarp/validation, src/labelwarp/warp,
      src/labelwarp/cells.py, src/labelwarp/downloads.py, src/labelwarp/errors.py, src/labelwarp/files.py,
      src/labelwarp/fit_options.py, src/labelwarp/keywords.py, src/labelwarp/locks.py, src/labelwarp/rows.py,
      src/labelwarp/progress.py, src/labelwarp/threads.py, src/labelwarp/timing.py,
      src/labelwarp/research/data, src/labelwarp/research/evaluation, src/labelwarp/research/export,
      src/labelwarp/research/fewshot, src/labelwarp/research/losses, src/labelwarp/research/networks,
      src/labelwarp/research/partly_labelled, src/labelwarp/research/training,
      src/labelwarp/research/results.py, src/labelwarp/research/settings.py, src/labelwarp/research/task.py,
      src/labelwarp/research/tasks.py]
    params:
      - pipeline/resolved.yaml: [
          task, seed, device, processes, backbone, head, learner, augment, distort, episodes, validation,
          split, finetune, warp, constraint, classify.use_names, classify.small,
          classify.tune, classify.precision, classify.normal]
    outs:
      - models/finetuned.safetensors
      - reports/curves/finetuned.json
      - reports/curves/delta.json
      - reports/timings/insert-warp-and-finetune.json

  evaluate:
    cmd: '"pipeline/run" evaluate'
    deps: [
      data/manifest.json, data/split.safetensors, data/taxonomy.json, models/baseline.safetensors,
      models/control.safetensors, models/finetuned.safetensors,
      pipeline/stages/evaluate.py, src/labelwarp/encoders, src/labelwarp/heads, src/labelwarp/images,
      src/labelwarp/model_file, src/labelwarp/project, src/labelwarp/readers, src/labelwarp/steps,
      src/labelwarp/taxonomy, src/labelwarp/validation, src/labelwarp/warp, src/labelwarp/cells.py,
      src/labelwarp/downloads.py, src/labelwarp/errors.py, src/labelwarp/files.py,
      src/labelwarp/fit_options.py, src/labelwarp/keywords.py, src/labelwarp/locks.py, src/labelwarp/rows.py,
      src/labelwarp/progress.py, src/labelwarp/threads.py, src/labelwarp/timing.py,
      src/labelwarp/research/data, src/labelwarp/research/evaluation, src/labelwarp/research/export,
      src/labelwarp/research/fewshot, src/labelwarp/research/losses, src/labelwarp/research/networks,
      src/labelwarp/research/partly_labelled, src/labelwarp/research/training,
      src/labelwarp/research/results.py, src/labelwarp/research/settings.py, src/labelwarp/research/task.py,
      src/labelwarp/research/tasks.py]
    params:
      - pipeline/resolved.yaml: [
          task, seed, device, head, learner, split, validation, pretrain.steps, finetune.steps, prior,
          evaluate, classify]
    outs:
      - reports/comparison.json
      - reports/exhibits.json
      - reports/timings/evaluate.json
    metrics:
      - reports/metrics.json: {cache: false}

  gather:
    cmd: '"pipeline/run" gather'
    deps: [
      pipeline/resolved.yaml, data/manifest.json, reports/comparison.json, reports/curves,
      reports/timings/download.json, reports/timings/split.json, reports/timings/pretrain-baseline.json,
      reports/timings/finetune-control.json, reports/timings/insert-warp-and-finetune.json,
      reports/timings/evaluate.json,
      pipeline/stages/gather.py, src/labelwarp/images, src/labelwarp/project, src/labelwarp/readers,
      src/labelwarp/taxonomy, src/labelwarp/cells.py, src/labelwarp/errors.py, src/labelwarp/files.py,
      src/labelwarp/keywords.py, src/labelwarp/threads.py, src/labelwarp/timing.py,
      src/labelwarp/research/results.py, src/labelwarp/research/settings.py]
    outs:
      - reports/run.json: {cache: false}

  report:
    cmd: '"pipeline/run" report'
    deps: [
      data/taxonomy.json, models/baseline.safetensors, models/finetuned.safetensors, reports/run.json,
      reports/exhibits.json, reports/curves,
      pipeline/stages/report.py, src/labelwarp/encoders, src/labelwarp/heads, src/labelwarp/images,
      src/labelwarp/model_file, src/labelwarp/project, src/labelwarp/readers, src/labelwarp/report,
      src/labelwarp/steps, src/labelwarp/taxonomy, src/labelwarp/validation, src/labelwarp/warp,
      src/labelwarp/cells.py, src/labelwarp/downloads.py, src/labelwarp/errors.py, src/labelwarp/files.py,
      src/labelwarp/fit_options.py, src/labelwarp/keywords.py, src/labelwarp/locks.py, src/labelwarp/rows.py,
      src/labelwarp/progress.py, src/labelwarp/threads.py, src/labelwarp/timing.py,
      src/labelwarp/research/data, src/labelwarp/research/evaluation, src/labelwarp/research/export,
      src/labelwarp/research/fewshot, src/labelwarp/research/losses, src/labelwarp/research/networks,
      src/labelwarp/research/partly_labelled, src/labelwarp/research/report, src/labelwarp/research/training,
      src/labelwarp/research/results.py, src/labelwarp/research/settings.py, src/labelwarp/research/task.py,
      src/labelwarp/research/tasks.py]
    outs:
      - reports/arms.csv: {cache: false}
      - reports/report.md: {cache: false}
      - reports/report.html
      - reports/figures: {cache: false}

  export:
    cmd: '"pipeline/run" export'
    deps: [
      data/manifest.json, data/split.safetensors, data/taxonomy.json, models/baseline.safetensors,
      models/finetuned.safetensors,
      pipeline/stages/export.py, src/labelwarp/encoders, src/labelwarp/heads, src/labelwarp/images,
      src/labelwarp/model_file, src/labelwarp/project, src/labelwarp/readers, src/labelwarp/steps,
      src/labelwarp/taxonomy, src/labelwarp/validation, src/labelwarp/warp, src/labelwarp/cells.py,
      src/labelwarp/downloads.py, src/labelwarp/errors.py, src/labelwarp/files.py,
      src/labelwarp/fit_options.py, src/labelwarp/keywords.py, src/labelwarp/locks.py, src/labelwarp/rows.py,
      src/labelwarp/progress.py, src/labelwarp/threads.py, src/labelwarp/timing.py,
      src/labelwarp/research/data, src/labelwarp/research/evaluation, src/labelwarp/research/export,
      src/labelwarp/research/fewshot, src/labelwarp/research/losses, src/labelwarp/research/networks,
      src/labelwarp/research/partly_labelled, src/labelwarp/research/training,
      src/labelwarp/research/results.py, src/labelwarp/research/settings.py, src/labelwarp/research/task.py,
      src/labelwarp/research/tasks.py]
    params:
      - pipeline/resolved.yaml: [task, seed, device, split, classify]
    outs:
      - models/encoder.onnx
      - models/classifier.onnx

  benchmark:
    cmd: '"pipeline/run" benchmark'
    deps: [
      models/encoder.onnx, models/classifier.onnx,
      pipeline/stages/benchmark.py, src/labelwarp/encoders, src/labelwarp/heads, src/labelwarp/images,
      src/labelwarp/model_file, src/labelwarp/project, src/labelwarp/readers, src/labelwarp/steps,
      src/labelwarp/taxonomy, src/labelwarp/validation, src/labelwarp/warp, src/labelwarp/cells.py,
      src/labelwarp/downloads.py, src/labelwarp/errors.py, src/labelwarp/files.py,
      src/labelwarp/fit_options.py, src/labelwarp/keywords.py, src/labelwarp/locks.py, src/labelwarp/rows.py,
      src/labelwarp/progress.py, src/labelwarp/threads.py, src/labelwarp/timing.py,
      src/labelwarp/research/data, src/labelwarp/research/evaluation, src/labelwarp/research/export,
      src/labelwarp/research/fewshot, src/labelwarp/research/losses, src/labelwarp/research/networks,
      src/labelwarp/research/partly_labelled, src/labelwarp/research/training,
      src/labelwarp/research/results.py, src/labelwarp/research/settings.py, src/labelwarp/research/task.py,
      src/labelwarp/research/tasks.py]
    params:
      - pipeline/resolved.yaml: [task, device]
    outs:
      - reports/inference_speed.json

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
