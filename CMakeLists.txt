cmake_minimum_required(VERSION 3.25)
project(tiletune VERSION 0.1.0 LANGUAGES C CXX
  DESCRIPTION "Auto-tuner for matrix multiply kernels")

option(TILETUNE_TESTS "Build the tests and benchmarks" OFF)
option(TILETUNE_WARNINGS_AS_ERRORS "Fail on a compiler warning" OFF)
set(TILETUNE_PARTS all CACHE STRING "all; or for deploy/build-agent, agent or worker")

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/deploy/cmake)
include(Settings)
if(TILETUNE_PARTS STREQUAL all)
  include(Dependencies)
else()
  include(CrossDependencies)
endif()

add_subdirectory(common)
add_subdirectory(proto)
add_subdirectory(agent)
if(TILETUNE_PARTS STREQUAL all)
  add_subdirectory(kernels)
  add_subdirectory(tuner)
endif()
include(Install)

if(TILETUNE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
