tiletune_library(tiletune_search
  SOURCES descent.cc feeder.cc standings.cc strategy.cc sweep.cc tally.cc tune.cc
  PUBLIC tiletune_measure)
