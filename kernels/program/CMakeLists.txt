tiletune_library(tiletune_program
  PUBLIC tiletune_ops tiletune_schema
  PRIVATE tiletune_llvm tiletune_spirv)

# A hash of all that decides what a config compiles to, as a string in C.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ../*.cc ../*.h)
set(hash ${PROJECT_BINARY_DIR}/generated/kernel_sources.inc)
add_custom_command(OUTPUT ${hash} DEPENDS ${sources} VERBATIM
  COMMAND cat ${sources} | sha256sum | sed "s/.*/\"&\"/" > ${hash})
set_source_files_properties(compiler_id.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
  OBJECT_DEPENDS ${hash}
  COMPILE_DEFINITIONS GLSLANG_VERSION="${glslang_VERSION}")
