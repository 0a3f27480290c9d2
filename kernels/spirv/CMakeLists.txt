tiletune_library(tiletune_spirv
  SOURCES compile.cc glsl.cc glsl_types.cc
  PUBLIC tiletune_ir tiletune_workload
  PRIVATE glslang::glslang glslang::SPIRV glslang::glslang-default-resource-limits
          SPIRV-Tools-static)
