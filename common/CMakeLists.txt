tiletune_library(tiletune_common
  SOURCES channel.cc child_process.cc core_list.cc cores.cc element.cc error.cc files.cc hash.cc
          interrupt.cc isolated_cores.cc npy.cc outcome.cc process_status.cc test_data.cc
          text.cc text_file.cc
  PUBLIC fmt::fmt Threads::Threads)
target_compile_definitions(tiletune_common PUBLIC TILETUNE_VERSION="${PROJECT_VERSION}")
tiletune_optimise(-O3 element.cc hash.cc test_data.cc)
