tiletune_library(tiletune_gen
  SOURCES activations.cc axis.cc elementary.cc epilogue.cc knob_table.cc outer_product.cc
          cpu_map.cc functions.cc map_axes.cc term_writer.cc
          cpu_choices.cc cpu_cost.cc cpu_knobs.cc cpu_matmul.cc cpu_schedule.cc cpu_space.cc
          data_block.cc lookahead.cc multiplier.cc packed_layout.cc panel.cc probes.cc
          register_tile.cc write_back.cc
          gpu_choices.cc gpu_cost.cc gpu_knobs.cc gpu_map.cc gpu_matmul.cc gpu_operand.cc
          gpu_schedule.cc gpu_space.cc gpu_staging.cc gpu_tile.cc
  PUBLIC tiletune_ir tiletune_map tiletune_space tiletune_workload)
