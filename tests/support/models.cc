#include "tests/support/models.h"

#include <onnx/defs/parser.h>

#include <random>

#include "common/error.h"
#include "common/files.h"
#include "common/hash.h"
#include "common/npy.h"
#include "tests/support/catch.h"
#include "tests/support/draw.h"
#include "tests/support/shell.h"
#include "tuner/api/any_m.h"
#include "tuner/api/model/difference.h"
#include "tuner/api/model/model_bench.h"
#include "tuner/api/model/model_stream.h"
#include "tuner/model/onnx/onnx_file.h"

namespace tiletune {
namespace {

Tensor RandomTensor(const model::Declaration& declared, std::mt19937_64& random) {
  Tensor tensor = Tensor::Zeros(declared.element.value(), declared.FixedShape().value());
  for (size_t i = 0; i < tensor.size(); ++i) {
    const auto step = static_cast<double>(random() % 20001);
    const auto whole = static_cast<int64_t>(random() % (IsByte(tensor.element) ? 256 : 2));
    tensor.Set(i, IsReal(tensor.element)
                      ? step / 10000 - 1
                      : static_cast<double>(whole - (tensor.element == Element::kI8 ? 128 : 0)));
  }
  return tensor;
}

void RefuseAny(const std::vector<model::Unsupported>& nodes) {
  if (!nodes.empty()) throw InputError("{}: {}", nodes[0].type, nodes[0].reason);
}

model::ModelDevices DevicesOf(const Rig& rig) {
  if (!rig.device.gpu) return {rig.device};
  return {SelectDevice(rig.device.facts, {}), rig.device};
}

Config ChooseConfig(const Problem& problem, Draw* draw) {
  for (int attempt = 0; draw != nullptr && problem.workload->is_tunable() && attempt < 50;
       ++attempt) {
    const OrFailure<Config> config =
        CompleteConfig(problem, draw->AnyConfig(problem, [](const Knob&, Value&) {}));
    if (std::holds_alternative<Config>(config)) return std::get<Config>(config);
  }
  return ValueOrThrow(CompleteConfig(problem, {}));
}

std::vector<model::BuiltKernel> BuildAll(Draw* draw, std::span<const model::KernelOrder> orders) {
  std::vector<model::BuiltKernel> kernels;
  for (const model::KernelOrder& order : orders) {
    if (const auto* product = std::get_if<model::KernelCall>(&order.what)) {
      Problem problem{product->workload, order.target, false, product->open_sizes,
                      product->prologue};
      if (const std::optional<Workload>& lead = product->lead) {
        const Config best = ValueOrThrow(CompleteConfig({*lead, order.target}, {}));
        problem.workload =
            api::WithPanel(problem.workload, lead->As<Matmul>()->PanelOf(order.target, best));
      }
      const Config config = ChooseConfig(problem, draw);
      kernels.push_back({ValueOrThrow(BuildProgram(problem, config)), config, problem.workload});
    } else {
      const Map& map = std::get<Map>(order.what);
      std::vector<Config> configs = ToolchainFor(order.target).OtherConfigsOf(map, order.target);
      configs.emplace_back();
      kernels.push_back(
          {BuildMap(map, order.target, draw != nullptr ? draw->OneOf(configs) : Config())});
    }
  }
  return kernels;
}

}  // namespace

model::OnnxGraph ParseModel(const std::string& text, int opset) {
  const std::string whole =
      fmt::format(R"(<ir_version: 8, opset_import: ["" : {}]> graph {})", opset, text);
  onnx::ModelProto proto;
  const auto status = onnx::OnnxParser::Parse(proto, whole.c_str());
  if (!status.IsOK()) FAIL(status.ErrorMessage());
  const std::filesystem::path file = std::filesystem::temp_directory_path() / RandomId();
  WriteFile(file, proto.SerializeAsString());
  const std::unique_ptr<const char, int (*)(const char*)> remover(file.c_str(), std::remove);
  model::OnnxGraph graph = model::ReadOnnx(file);
  std::mt19937_64 random(graph.nodes.size());
  for (const model::Declaration& input : std::vector(graph.inputs)) {
    if (input.name.starts_with('w')) Freeze(graph, input.name, RandomTensor(input, random));
  }
  return graph;
}

Tensors RandomInputs(const model::OnnxGraph& graph, uint64_t seed) {
  std::mt19937_64 random(~seed);
  Tensors inputs;
  for (const model::Declaration& input : graph.inputs)
    inputs[input.name] = RandomTensor(input, random);
  return inputs;
}

void Freeze(model::OnnxGraph& graph, const std::string& input, const Tensor& value) {
  graph.constants[input] = std::make_shared<const Tensor>(value);
  std::erase_if(graph.inputs, [&](const model::Declaration& d) { return d.name == input; });
}

model::Compilation CompileFor(const Rig& rig, const model::OnnxGraph& graph,
                              model::Decisions& decisions, const model::PlanOptions& options,
                              Draw* draw) {
  const model::PlannedModel planned = PlanModel(graph, options);
  RefuseAny(planned.unsupported);
  return CompileModel(planned.With(decisions), DevicesOf(rig), std::bind_front(BuildAll, draw),
                      decisions, options.max_workspace_bytes);
}

model::Compilation CompileFor(const Rig& rig, const model::OnnxGraph& graph,
                              const model::PlanOptions& options, Draw* draw) {
  // Each round of answers may bring up new questions.
  for (model::Answers answers;;) {
    model::Decisions decisions(answers);
    model::Compilation made = CompileFor(rig, graph, decisions, options, draw);
    if (draw == nullptr) return made;
    const size_t known = answers.size();
    for (const auto& [site, question] : decisions.questions())
      answers.try_emplace(site, draw->OneOf(question.options));
    if (answers.size() == known) return made;
  }
}

Tensors RunCompiled(Rig& rig, const model::Compilation& compilation, const Tensors& inputs) {
  const std::string bytes = WriteModelPackage(std::array{compilation.compiled.Named("model")});
  const PackagedModel package = ReadModelPackage(bytes).front();
  return ValueOrThrow(model::ModelBench(rig.agent, DevicesOf(rig), package, inputs).Run());
}

std::vector<Tensors> RunHeldOpen(Rig& rig, const model::Compilation& compilation,
                                 std::span<const Tensors> runs) {
  const std::string bytes = WriteModelPackage(std::array{compilation.compiled.Named("model")});
  const PackagedModel package = ReadModelPackage(bytes).front();
  model::ModelBench bench(rig.agent, DevicesOf(rig), package, {});
  model::ModelStream stream(bench);
  std::vector<Tensors> outputs;
  for (const Tensors& inputs : runs) outputs.push_back(stream.Run({&inputs, 1}).front());
  return outputs;
}

Tensors RunCompiled(Rig& rig, const model::OnnxGraph& graph, const Tensors& inputs,
                    model::Math math) {
  return RunCompiled(rig, CompileFor(rig, graph, {math}), inputs);
}

Tensors RunInterpreted(const model::OnnxGraph& graph, const Tensors& inputs) {
  const std::unique_ptr<model::Lowered> lowered = Lower(graph);
  RefuseAny(lowered->unsupported);
  for (const model::NamedValue& input : lowered->graph.inputs)
    lowered->constants.Give(input.value, inputs.at(input.name));
  Tensors outputs;
  for (const model::NamedValue& output : lowered->graph.outputs)
    outputs[output.name] = *lowered->constants.Compute(output.value);
  return outputs;
}

Tensors RunInOnnxRuntime(const std::filesystem::path& file, const Tensors& inputs) {
  const model::OnnxGraph graph = model::ReadOnnx(file);
  for (size_t i = 0; i < graph.inputs.size(); ++i)
    WriteFile(fmt::format("input{}.npy", i), FormatNpy(inputs.at(graph.inputs[i].name)));
  Succeed({TEST_PYTHON, TEST_SOURCES "/support/onnx_runtime.py", file});
  Tensors outputs;
  for (size_t i = 0; const model::Declaration& output : graph.outputs) {
    const std::string name = fmt::format("output{}.npy", i++);
    outputs[output.name] = ParseNpy(ReadFile(name), output.element.value(), name);
  }
  return outputs;
}

void CheckClose(const Tensors& got, const Tensors& expected, double tolerance) {
  REQUIRE(got.size() == expected.size());
  for (const auto& [name, tensor] : expected) {
    INFO(name);
    REQUIRE(got.at(name).element == tensor.element);
    REQUIRE(got.at(name).shape == tensor.shape);
    const model::Difference difference = model::CompareTensors(got.at(name), tensor, tolerance > 0);
    INFO(difference.detail);
    CHECK(difference.error <= tolerance);
  }
}

}  // namespace tiletune
