add_executable(tiletune
  arguments.cc best_command.cc campaign.cc csv.cc devices_command.cc export_command.cc lookup.cc machines.cc
  main.cc output.cc progress.cc run_command.cc show_command.cc space_command.cc terminal.cc
  tune_command.cc tune_summary.cc workload_list.cc)
target_link_libraries(tiletune PRIVATE
  tiletune_export tiletune_search CLI11::CLI11 nlohmann_json::nlohmann_json spdlog::spdlog)
add_dependencies(tiletune tiletune-agent tiletune_c_api)
