tiletune_library(tiletune_cli PUBLIC tiletune_options PRIVATE CLI11::CLI11)

add_executable(tiletune main.cc)
target_link_libraries(tiletune PRIVATE tiletune_cli)
add_dependencies(tiletune tiletune-agent tiletune_c_api tiletune_jobs)
