tiletune_library(tiletune_map
  PUBLIC tiletune_common)
tiletune_optimise(-O2 evaluate.cc number.cc)
