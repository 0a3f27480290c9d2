find_package(Catch2 REQUIRED)
include(Catch)
find_library(ONNX_LIBRARY onnx REQUIRED)  # For its parser of models in text.
find_library(ONNX_PROTO_LIBRARY onnx_proto REQUIRED)

add_library(tiletune_quirky_driver MODULE support/quirky_driver.cc)
target_link_libraries(tiletune_quirky_driver PRIVATE ${CMAKE_DL_LIBS})
file(GENERATE OUTPUT quirky_driver.json CONTENT [[{"file_format_version": "1.0.0",
  "ICD": {"library_path": "$<TARGET_FILE:tiletune_quirky_driver>", "api_version": "1.1.0"}}]])
find_file(LAVAPIPE_MANIFEST NAMES lvp_icd.${CMAKE_SYSTEM_PROCESSOR}.json lvp_icd.json
  PATHS /usr/share/vulkan/icd.d REQUIRED)
set_source_files_properties(support/lavapipe.cc PROPERTIES COMPILE_DEFINITIONS
  "LAVAPIPE_MANIFEST=\"${LAVAPIPE_MANIFEST}\";QUIRKY_MANIFEST=\"${CMAKE_CURRENT_BINARY_DIR}/quirky_driver.json\"")

add_library(tiletune_network_disk MODULE support/network_disk.cc)
set_source_files_properties(e2e/db_test.cc PROPERTIES COMPILE_DEFINITIONS
  "NETWORK_DISK=\"$<TARGET_FILE:tiletune_network_disk>\"")

add_library(tiletune_isolated_core MODULE support/isolated_core.cc)
target_link_libraries(tiletune_isolated_core PRIVATE ${CMAKE_DL_LIBS})
set_source_files_properties(agent/rest_test.cc PROPERTIES COMPILE_DEFINITIONS
  "ISOLATED_CORE=\"$<TARGET_FILE:tiletune_isolated_core>\"")

add_executable(run-package support/run_package.cc)
target_link_libraries(run-package PRIVATE tiletune_c_api tiletune_common)

tiletune_library(tiletune_replay SOURCES support/replay.cc PUBLIC tiletune_search)
target_compile_definitions(tiletune_replay PUBLIC TEST_SOURCES="${CMAKE_CURRENT_SOURCE_DIR}")
tiletune_library(tiletune_made_up_log SOURCES support/made_up_log.cc PUBLIC tiletune_log)

# ONNX's current node tests, which its package holds as Python.
set(node_cases ${PROJECT_BINARY_DIR}/node-cases)
add_custom_command(OUTPUT ${node_cases}/version
  COMMAND ${PROJECT_SOURCE_DIR}/build/test-tools/bin/python -B model/node_cases.py ${node_cases}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS model/node_cases.py requirements.txt)
add_custom_target(node-cases DEPENDS ${node_cases}/version)

add_subdirectory(fuzz)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *_test.cc)
add_executable(tiletune-tests ${test_sources}
  support/lavapipe.cc support/llvm_text.cc support/main.cc support/models.cc support/mutants.cc
  support/rig.cc support/shell.cc)
target_include_directories(tiletune-tests SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_precompile_headers(tiletune-tests PRIVATE ../deploy/cmake/precompiled.h support/catch.h)
set_source_files_properties(support/main.cc PROPERTIES
  SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(tiletune-tests PRIVATE
  tiletune_api tiletune_c_api tiletune_daemon tiletune_fuzz_targets tiletune_llvm
  tiletune_made_up_log tiletune_model tiletune_onnx_format tiletune_replay tiletune_spirv
  tiletune_worker Catch2::Catch2 nlohmann_json::nlohmann_json ${ONNX_LIBRARY} ${ONNX_PROTO_LIBRARY})
set_source_files_properties(e2e/files_test.cc e2e/model_image_test.cc model/conformance_test.cc
  model/onnx_file_test.cc support/models.cc PROPERTIES COMPILE_DEFINITIONS
  "ONNX_ML;ONNX_NAMESPACE=onnx;TEST_PYTHON=\"${PROJECT_BINARY_DIR}/test-tools/bin/python\";NODE_CASES=\"${node_cases}\"")
target_compile_options(tiletune-tests PRIVATE -O0)
add_dependencies(tiletune-tests node-cases run-package tiletune tiletune_isolated_core tiletune_network_disk
  tiletune_quirky_driver)
if(TILETUNE_SANITIZE STREQUAL thread)
  # The files whose tests run threads against each other. TSan holds a signal back until the next
  # library call, so a worker in an endless loop cannot say which of several programs it is in.
  set(THREADED TEST_SPEC "-#" "[#blob_cache_test],[#c_api_test],[#compile_pool_test],[#fleet_test],\
[#pool_test],[#remote_test],[#rest_test],[#ssh_test],[#tune_test],[#wire_test],[#workload_test],\
[#faults_test]~among*")
endif()
if(TILETUNE_SANITIZE)
  catch_discover_tests(tiletune-tests ${THREADED} PROPERTIES TIMEOUT 900 SKIP_RETURN_CODE 77)
  return()
endif()

# deploy/test chooses by these labels. A test that takes over two seconds is tagged [slow], and one
# that CI has no time for [full].
function(discover_tests label tags)
  catch_discover_tests(tiletune-tests TEST_SPEC ${tags}
    PROPERTIES TIMEOUT 300 SKIP_RETURN_CODE 77 LABELS ${label})
endfunction()
discover_tests(quick "~[slow]~[full]")
discover_tests(slow "[slow]")
discover_tests(full "[full]")

add_executable(saboteur-worker soak/saboteur.cc)
target_link_libraries(saboteur-worker PRIVATE tiletune_worker)
add_test(NAME "a short soak" COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/soak/soak.py
  --programs ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} --trials 500 --faults 14)
set_tests_properties("a short soak" PROPERTIES TIMEOUT 600)

add_test(NAME "random graphs match ONNX Runtime" COMMAND ${PROJECT_BINARY_DIR}/test-tools/bin/python
  -B ${CMAKE_CURRENT_SOURCE_DIR}/graphs/compare.py $<TARGET_FILE:tiletune> --count 100)
set_tests_properties("random graphs match ONNX Runtime" PROPERTIES
  TIMEOUT 900 ENVIRONMENT VK_ICD_FILENAMES=${LAVAPIPE_MANIFEST})

add_test(NAME "the Python API, and the tutorials" COMMAND ${PROJECT_BINARY_DIR}/test-tools/bin/python -B -m pytest
  -p no:cacheprovider --quiet ${CMAKE_CURRENT_SOURCE_DIR}/python)
set_tests_properties("the Python API, and the tutorials" PROPERTIES TIMEOUT 300
  ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python;VK_ICD_FILENAMES=${LAVAPIPE_MANIFEST}")

add_test(NAME "a model's own library" COMMAND ${PROJECT_BINARY_DIR}/test-tools/bin/python -B -m pytest
  -p no:cacheprovider --quiet ${CMAKE_CURRENT_SOURCE_DIR}/library)
set_tests_properties("a model's own library" PROPERTIES TIMEOUT 600 ENVIRONMENT
  "PYTHONPATH=${PROJECT_BINARY_DIR}/python;VK_ICD_FILENAMES=${LAVAPIPE_MANIFEST};QUIRKY_MANIFEST=${CMAKE_CURRENT_BINARY_DIR}/quirky_driver.json")

foreach(kind packages agent clone)
  add_test(NAME "install: ${kind}" COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/e2e/install_test.sh ${kind}
    ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
  set_tests_properties("install: ${kind}" PROPERTIES
    TIMEOUT 1800 ENVIRONMENT VK_ICD_FILENAMES=${LAVAPIPE_MANIFEST})
endforeach()
set_tests_properties("install: clone" PROPERTIES LABELS full)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_subdirectory(bench)
endif()
