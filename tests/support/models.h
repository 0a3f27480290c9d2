// Small models from text, and the three ways to run one: compiled, interpreted and by ONNX Runtime.
#pragma once

#include <filesystem>

#include "tests/support/rig.h"
#include "tuner/model/backend/compile.h"
#include "tuner/model/model.h"

namespace tiletune {

// From ONNX's text form of a graph, less its name: "(float[2] x) => (float[2] y) { y = Relu(x) }".
// An input whose name starts with 'w' becomes a constant, with random values.
model::OnnxGraph ParseModel(const std::string& text, int opset = 17);

// Reals are between -1 and 1, bytes take any value, and other integers are 0 or 1.
Tensors RandomInputs(const model::OnnxGraph& graph, uint64_t seed = 1);

// Makes an input a constant.
void Freeze(model::OnnxGraph& graph, const std::string& input, const Tensor& value);

class Draw;

// With the default kernels or with drawn ones, for the rig's CPU or its GPU. Throws InputError for
// a node that is not supported.
model::Compilation CompileFor(const Rig& rig, const model::OnnxGraph& graph,
                              const model::PlanOptions& options = {}, Draw* draw = nullptr);
model::Compilation CompileFor(const Rig& rig, const model::OnnxGraph& graph,
                              model::Decisions& decisions, const model::PlanOptions& options = {},
                              Draw* draw = nullptr);

Tensors RunCompiled(Rig& rig, const model::Compilation& compilation, const Tensors& inputs);
Tensors RunCompiled(Rig& rig, const model::OnnxGraph& graph, const Tensors& inputs,
                    model::Math math = model::Math::kUsual);

// One run after another, with no guard pages.
std::vector<Tensors> RunHeldOpen(Rig& rig, const model::Compilation& compilation,
                                 std::span<const Tensors> runs);

Tensors RunInterpreted(const model::OnnxGraph& graph, const Tensors& inputs);

// With none of its own rewrites. It needs a Sandbox.
Tensors RunInOnnxRuntime(const std::filesystem::path& file, const Tensors& inputs);

// The tolerance is a share of each tensor's largest value. With none, the values must be equal.
void CheckClose(const Tensors& got, const Tensors& expected, double tolerance = 0);

}  // namespace tiletune
