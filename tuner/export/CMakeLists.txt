tiletune_library(tiletune_export
  PUBLIC tiletune_log tiletune_program
  PRIVATE tiletune_llvm nlohmann_json::nlohmann_json)

# The tuner carries the runtime's thread pool as data, to put into the libraries that it exports.
set(pool_source ${PROJECT_SOURCE_DIR}/agent/runtime/tiletune_pool)
add_dependencies(tiletune_export tiletune_pool)
set_property(SOURCE pool_files.cc PROPERTY COMPILE_DEFINITIONS
  POOL_SOURCE="${pool_source}"
  POOL_OBJECT="$<TARGET_OBJECTS:tiletune_pool>"
  POOL_ARCH="${CMAKE_SYSTEM_PROCESSOR}")
set_source_files_properties(pool_files.cc PROPERTIES OBJECT_DEPENDS "${pool_source}.c;${pool_source}.h")
