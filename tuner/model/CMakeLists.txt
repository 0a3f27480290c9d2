tiletune_library(tiletune_model
  PUBLIC tiletune_log
  PRIVATE ${ONNX_PROTO_LIBRARY} protobuf::libprotobuf)
target_compile_definitions(tiletune_model PRIVATE ONNX_ML ONNX_NAMESPACE=onnx)
