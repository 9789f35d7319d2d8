# Later groups override earlier ones, and params.yaml overrides them all.
defaults:
  - schema
  - _self_
  - task@_global_: fewshot
  - preset@_global_: fewshot/quick
  - dataset@_global_: glyphs
  - recipe@_global_: []
