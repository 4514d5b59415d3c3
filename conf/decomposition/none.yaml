# @package _global_
decomposition: null
