tiletune_library(tiletune_search
  PUBLIC tiletune_measure)
