# @package _global_
select: null
