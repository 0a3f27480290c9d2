tiletune_library(tiletune_common
  PUBLIC fmt::fmt Threads::Threads)
target_compile_definitions(tiletune_common PUBLIC TILETUNE_VERSION="${PROJECT_VERSION}")
tiletune_optimise(-O3 element.cc hash.cc test_data.cc)
