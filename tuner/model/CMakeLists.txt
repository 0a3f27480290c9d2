include(OnnxFormat)
tiletune_library(tiletune_model
  PUBLIC tiletune_log
  PRIVATE tiletune_onnx_format)
