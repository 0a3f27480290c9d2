set_source_files_properties(tiletune_pool.c PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
set_source_files_properties(tiletune_pool.c vulkan_loader.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
tiletune_library(tiletune_runtime
  SOURCES executable.cc loaded_model.cc mapping.cc mixed_executable.cc model_context.cc
          tiletune_pool.c gpu.cc gpu_buffer.cc gpu_executable.cc gpu_features.cc gpu_pipelines.cc 
          pacer.cc vulkan.cc vulkan_loader.cc
  PUBLIC tiletune_schema ${CMAKE_DL_LIBS})

# What applications link, with its headers beside it.
if(NOT CMAKE_LIBRARY_OUTPUT_DIRECTORY)
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
endif()
add_library(tiletune_c_api SHARED c_api.cc c_model_api.cc)
target_link_libraries(tiletune_c_api PRIVATE tiletune_runtime)
target_precompile_headers(tiletune_c_api REUSE_FROM tiletune_common)
target_link_options(tiletune_c_api PRIVATE
  -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
if(NOT TILETUNE_SANITIZE)
  target_link_options(tiletune_c_api PRIVATE -Wl,--no-undefined)
endif()
set_target_properties(tiletune_c_api PROPERTIES OUTPUT_NAME tiletune_runtime)
foreach(header tiletune_pool.h tiletune_runtime.h)
  configure_file(${header} ${PROJECT_BINARY_DIR}/include/${header} COPYONLY)
endforeach()
