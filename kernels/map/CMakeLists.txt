tiletune_library(tiletune_map
  SOURCES encode.cc evaluate.cc formula.cc index.cc number.cc rewrite.cc term.cc
  PUBLIC tiletune_common)
tiletune_optimise(-O2 evaluate.cc number.cc)
