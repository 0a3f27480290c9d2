tiletune_library(tiletune_fuzz_targets
  SOURCES binary_targets.cc kernel_targets.cc model_targets.cc proto_mutator.cc targets.cc
          text_targets.cc
  PRIVATE tiletune_api tiletune_c_api tiletune_made_up_log tiletune_runtime ${ONNX_LIBRARY}
          ${ONNX_PROTO_LIBRARY} protobuf::libprotobuf)
target_compile_definitions(tiletune_fuzz_targets PRIVATE
  ONNX_ML ONNX_NAMESPACE=onnx TEST_SOURCES="${PROJECT_SOURCE_DIR}/tests" NODE_CASES="${node_cases}")
add_dependencies(tiletune_fuzz_targets node-cases)

if(TILETUNE_SANITIZE MATCHES fuzzer)
  add_executable(tiletune-fuzz main.cc)
  target_link_libraries(tiletune-fuzz PRIVATE tiletune_common tiletune_fuzz_targets)
  target_link_options(tiletune-fuzz PRIVATE -fsanitize=fuzzer)
endif()
