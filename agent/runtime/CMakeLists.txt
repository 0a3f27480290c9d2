tiletune_c_library(tiletune_driver tiletune_pool.c driver/gpu.c driver/gpu_buffer.c
  driver/gpu_runner.c driver/pacer.c driver/pipelines.c driver/runner.c driver/this_machine.c
  driver/vulkan.c driver/vulkan_loader.c)
target_link_libraries(tiletune_driver PUBLIC tiletune_tables ${CMAKE_DL_LIBS})
tiletune_library(tiletune_runtime
  SOURCES executable.cc gpu.cc mapping.cc
  PUBLIC tiletune_driver tiletune_schema)

# What applications link, with its headers beside it.
if(NOT CMAKE_LIBRARY_OUTPUT_DIRECTORY)
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
endif()
tiletune_c_library(tiletune_model_driver
  driver/context.c driver/memory.c driver/model.c driver/tensors.c)
target_link_libraries(tiletune_model_driver PUBLIC tiletune_driver)
add_library(tiletune_c_api SHARED c_api.cc c_model_api.cc)
target_link_libraries(tiletune_c_api PRIVATE tiletune_model_driver tiletune_runtime)
target_precompile_headers(tiletune_c_api REUSE_FROM tiletune_common)
target_link_options(tiletune_c_api PRIVATE
  -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
if(NOT TILETUNE_SANITIZE)
  target_link_options(tiletune_c_api PRIVATE -Wl,--no-undefined)
endif()
set_target_properties(tiletune_c_api PROPERTIES OUTPUT_NAME tiletune_runtime)
foreach(header tiletune_model.h tiletune_pool.h tiletune_runtime.h)
  configure_file(${header} ${PROJECT_BINARY_DIR}/include/${header} COPYONLY)
endforeach()
