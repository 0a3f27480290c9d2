tiletune_library(tiletune_cli
  PUBLIC tiletune_export tiletune_model tiletune_report tiletune_search CLI11::CLI11 spdlog::spdlog)

add_executable(tiletune main.cc)
target_link_libraries(tiletune PRIVATE tiletune_cli)
add_dependencies(tiletune tiletune-agent tiletune_c_api)
