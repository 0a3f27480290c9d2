tiletune_library(tiletune_gen
  PUBLIC tiletune_ir tiletune_map tiletune_space tiletune_target)
