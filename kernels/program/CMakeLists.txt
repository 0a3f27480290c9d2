tiletune_library(tiletune_program
  SOURCES build.cc toolchain.cc
  PUBLIC tiletune_gen tiletune_schema
  PRIVATE tiletune_llvm tiletune_spirv)
