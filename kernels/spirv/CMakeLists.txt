tiletune_library(tiletune_spirv
  PUBLIC tiletune_gen
  PRIVATE glslang::glslang glslang::SPIRV glslang::glslang-default-resource-limits
          SPIRV-Tools-static)
