tiletune_library(tiletune_measure
  SOURCES cases.cc compile_pool.cc device_evaluator.cc heats.cc recipes.cc team.cc test_bench.cc unit.cc
  PUBLIC tiletune_log tiletune_program)
