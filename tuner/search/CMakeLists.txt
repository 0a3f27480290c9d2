tiletune_library(tiletune_search
  SOURCES allot.cc descent.cc feeder.cc finals.cc guided.cc hints.cc standings.cc
          strategy.cc sweep.cc tally.cc together.cc tune.cc tuning.cc
  PUBLIC tiletune_measure)
