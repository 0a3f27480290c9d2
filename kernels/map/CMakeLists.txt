tiletune_library(tiletune_map
  SOURCES encode.cc evaluate.cc formula.cc index.cc number.cc rewrite.cc term.cc
  PUBLIC tiletune_common)
set_source_files_properties(evaluate.cc number.cc PROPERTIES COMPILE_OPTIONS -O2)
