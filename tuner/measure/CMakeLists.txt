tiletune_library(tiletune_measure
  SOURCES cases.cc compile_pool.cc compile_server.cc device_evaluator.cc heats.cc probing.cc
          recipes.cc room.cc team.cc test_bench.cc unit.cc
  PUBLIC tiletune_log tiletune_program)
