# Later groups override earlier ones, and params.yaml overrides them all.
defaults:
  - schema
  - _self_
  - task@_global_: fewshot
  - preset@_global_: quick
  - dataset@_global_: glyphs
  - recipe@_global_: []
  - backbone@_global_: trained
