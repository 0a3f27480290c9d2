tiletune_library(tiletune_model
  SOURCES advice.cc arena.cc assemble.cc compile.cc costs.cc devices.cc estimate.cc flow.cc
          graph.cc interpreter.cc link.cc lower.cc model.cc model_bench.cc placement.cc profile.cc
          program_writer.cc size.cc
          check/check.cc check/difference.cc check/stand_ins.cc
          edits/edges.cc edits/editor.cc edits/edits.cc edits/images.cc edits/options.cc
          edits/removal.cc edits/sampling.cc
          onnx/functions.cc onnx/reader.cc onnx/spelled_out.cc onnx/tensors.cc onnx/writer.cc
          operators/activations.cc operators/arithmetic.cc operators/constants.cc
          operators/layout.cc operators/matmul.cc operators/op.cc operators/operators.cc
          operators/quantised.cc operators/reductions.cc operators/resampling.cc
          operators/windows.cc
          passes/bands.cc passes/epilogues.cc passes/fusion.cc passes/layouts.cc passes/passes.cc
          passes/reductions.cc passes/winograd.cc passes/workspace.cc
          rules/arithmetic.cc rules/cleaning.cc rules/pattern.cc rules/quantised.cc rules/rules.cc
          rules/site.cc
  PUBLIC tiletune_measure
  PRIVATE ${ONNX_PROTO_LIBRARY} protobuf::libprotobuf)
target_compile_definitions(tiletune_model PRIVATE ONNX_ML ONNX_NAMESPACE=onnx)
