defaults:
  - /recipe/constraint/consistency@_here_
