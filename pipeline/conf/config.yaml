# Every default is in labelwarp/research/settings.py, and these files hold only what differs. Later layers win:
# the task's `settings`, its preset, the data set, each of its `recipes` that applies, and params.yaml.
#
# A recipe applies `when` each of its conditions names the run's `preset`, `dataset`, `head`, `learner`,
# `backbone`, or the state of a `pretrained` one: frozen or finetuned, and null for any other.
defaults:
  - datasets
  - task: fewshot
  - _self_
