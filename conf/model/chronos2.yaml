# @package _global_
# Needs the extra: pip install 'commodax[pretrained]'. The first use downloads 480 MB.
model:
  _target_: commodax.models.pretrained.Chronos2
  context_length: 256 # past steps, at most 8,192
  group_size: 100 # series of a panel that attend to each other; 1 forecasts each alone
  max_covariates: 8 # of more, those that lead the price best in the training span
  # Change these two only for other weights, such as fine-tuned ones, in $COMMODAX_CHRONOS2.
  sha256: ddcda3c7508bf2528087723e98a20707cc04b7f370ae275a9fd88078ddba4f42
  published: "2025-10-20"
