tiletune_library(tiletune_worker
  PUBLIC tiletune_runtime)
tiletune_optimise(-O2 band.cc compare.cc evict.cc guarded_buffer.cc)
if(SECCOMP_LIBRARY)
  target_link_libraries(tiletune_worker PRIVATE ${SECCOMP_LIBRARY})
  target_compile_definitions(tiletune_worker PRIVATE TILETUNE_HAS_SECCOMP)
endif()

if(NOT TILETUNE_PARTS STREQUAL worker)
  add_executable(tiletune-worker main.cc)
  target_link_libraries(tiletune-worker PRIVATE tiletune_worker)
endif()
if(TILETUNE_PARTS STREQUAL agent)
  # In place of the runtime's.
  target_sources(tiletune-worker PRIVATE ../runtime/driver/vulkan_loader.c)
  target_compile_definitions(tiletune-worker PRIVATE TILETUNE_STATIC)
  target_link_options(tiletune-worker PRIVATE -static)
endif()

# A static worker runs anywhere, but only a dynamic one can load a GPU's driver.
if(NOT TILETUNE_PARTS STREQUAL all)
  add_executable(tiletune-gpu-worker main.cc)
  target_link_libraries(tiletune-gpu-worker PRIVATE tiletune_worker)
endif()
