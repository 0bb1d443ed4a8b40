# docs/settings.md explains every setting, and `--cfg job` prints them as composed.
defaults:
  - autoresearch_settings # every key with its default, from autoresearch_bench.config.settings
  - _self_
  - model: local
  - sampler: random
  - problem: knapsack
  - cluster: local
