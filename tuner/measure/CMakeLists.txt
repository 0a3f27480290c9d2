tiletune_library(tiletune_measure
  SOURCES cases.cc compile_pool.cc device_evaluator.cc test_bench.cc
  PUBLIC tiletune_log tiletune_program)
