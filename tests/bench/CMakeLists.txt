add_library(tiletune_probes MODULE probes.cc)
target_link_libraries(tiletune_probes PRIVATE cpuinfo)
target_compile_options(tiletune_probes PRIVATE -O2)
