tiletune_library(tiletune_llvm
  PUBLIC tiletune_gen tiletune_schema
  PRIVATE LLVM lldELF lldCommon nlohmann_json::nlohmann_json)
target_include_directories(tiletune_llvm SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS} ${LLD_INCLUDE_DIRS})
# LLVM's inline code draws this warning from GCC even in a system header.
target_compile_options(tiletune_llvm PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
