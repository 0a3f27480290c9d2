tiletune_library(tiletune_gen
  SOURCES activations.cc axis.cc cpu_choices.cc cpu_cost.cc cpu_matmul.cc cpu_schedule.cc cpu_space.cc epilogue.cc
          lookahead.cc panel.cc register_tile.cc
  PUBLIC tiletune_ir tiletune_space tiletune_workload)
