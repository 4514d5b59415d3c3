# @package _global_
# Needs the extra: pip install 'commodax[pretrained]'. The first use downloads 480 MB.
model:
  _target_: commodax.models.ensemble.Ensemble
  validation_dates: 60 # the latest training dates, on which the weights are learned
  members:
    auto:
      _target_: commodax.models.auto.Auto
    chronos2:
      _target_: commodax.models.pretrained.Chronos2
      context_length: 256
      group_size: 100
      max_covariates: 8
      sha256: ddcda3c7508bf2528087723e98a20707cc04b7f370ae275a9fd88078ddba4f42
      published: "2025-10-20"
