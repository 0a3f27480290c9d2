add_library(tiletune_probes MODULE probes.cc)
target_compile_options(tiletune_probes PRIVATE -O2)

add_executable(fleet-bench fleet.cc)
target_link_libraries(fleet-bench PRIVATE tiletune_daemon tiletune_search)
add_dependencies(fleet-bench tiletune)

add_executable(replay-bench replay.cc)
target_link_libraries(replay-bench PRIVATE tiletune_replay)

add_executable(log-bench log.cc)
target_link_libraries(log-bench PRIVATE tiletune_made_up_log)
add_dependencies(log-bench tiletune)

add_executable(trials-to-best-bench trials_to_best.cc)
target_link_libraries(trials-to-best-bench PRIVATE tiletune_search)
