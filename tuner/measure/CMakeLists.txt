tiletune_library(tiletune_measure
  PUBLIC tiletune_log tiletune_program)
