tiletune_library(tiletune_cli
  SOURCES arguments.cc baseline.cc best_command.cc campaign.cc csv.cc db_commands.cc
          devices_command.cc export_command.cc export_devices.cc export_functions.cc family.cc
          log_files.cc lookup.cc machines.cc model_compile_command.cc model_convert_command.cc
          model_describe_command.cc model_edit_command.cc model_files.cc model_info_command.cc
          model_kernels.cc model_link_command.cc model_options.cc model_perf_command.cc
          model_run_command.cc model_stats_command.cc option_kinds.cc output.cc output_guard.cc
          package_files.cc package_runner.cc progress.cc remeasure.cc report_command.cc
          run_command.cc shape_list.cc show_command.cc space_command.cc tensor_files.cc terminal.cc
          tune_command.cc tune_summary.cc workload_list.cc
  PUBLIC tiletune_export tiletune_model tiletune_report tiletune_search CLI11::CLI11 spdlog::spdlog)

add_executable(tiletune main.cc)
target_link_libraries(tiletune PRIVATE tiletune_cli)
add_dependencies(tiletune tiletune-agent tiletune_c_api)
