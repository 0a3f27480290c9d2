tiletune_library(tiletune_program
  PUBLIC tiletune_ops tiletune_schema
  PRIVATE tiletune_llvm tiletune_spirv)
