# Exported libraries carry this very object file, so it is position-independent.
add_library(tiletune_pool OBJECT tiletune_pool.c)
set_target_properties(tiletune_pool PROPERTIES POSITION_INDEPENDENT_CODE ON)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  target_compile_options(tiletune_pool PRIVATE -mno-outline-atomics)  # Those would need libgcc.
endif()

tiletune_library(tiletune_runtime
  SOURCES executable.cc mapping.cc $<TARGET_OBJECTS:tiletune_pool>
  PUBLIC tiletune_schema)
