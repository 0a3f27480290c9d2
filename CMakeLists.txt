cmake_minimum_required(VERSION 3.25)
project(tiletune VERSION 0.1.0 LANGUAGES C CXX)

option(TILETUNE_TESTS "Build the tests and benchmarks" OFF)
option(TILETUNE_WORKER_ONLY "Build only the worker and the runtime, as a cross build does" OFF)
option(TILETUNE_WARNINGS_AS_ERRORS "Fail on a compiler warning" OFF)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/deploy/cmake)
include(Settings)
include(Dependencies)

add_subdirectory(common)
add_subdirectory(proto)
add_subdirectory(agent)
if(NOT TILETUNE_WORKER_ONLY)
  add_subdirectory(kernels)
  add_subdirectory(tuner)
endif()

if(TILETUNE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
