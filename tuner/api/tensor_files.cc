#include "tuner/api/tensor_files.h"

#include <cmath>

#include "common/error.h"
#include "common/files.h"
#include "common/npy.h"
#include "common/text.h"
#include "kernels/map/number.h"

namespace tiletune::api {
namespace {

constexpr int64_t kMaxSteps = 10'000'000;

std::optional<Tensor> FindExample(const fb::PortT& port) {
  constexpr std::string_view kStart = "such as [";
  const size_t start = port.description.rfind(kStart);
  if (start == std::string::npos || !port.description.ends_with("].")) return std::nullopt;
  std::string_view list = std::string_view(port.description).substr(start + kStart.size());
  list.remove_suffix(2);
  const std::vector<std::string> words = Split(list, ',');
  Tensor tensor = Tensor::Zeros(ElementOf(port), port.shape);
  if (words.size() != tensor.size()) return std::nullopt;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::optional<double> value = ParseReal(Trim(words[i]));
    if (!value) return std::nullopt;
    tensor.Set(i, *value);
  }
  return tensor;
}

Tensors FindExamples(const std::map<std::string, std::string>& files, const fb::ModelT& model,
                     bool warns, const Context& context) {
  Tensors examples;
  for (const fb::PortT& port : model.inputs) {
    if (files.contains(port.name)) continue;
    if (warns)
      context.Warn(
          fmt::format("there is no --input {}=FILE.npy, so seeded values are used", port.name));
    if (std::optional<Tensor> example = FindExample(port)) examples[port.name] = *example;
  }
  return examples;
}

// Axes of 1 may be left out or added, unless the port's shape is open.
Shape ShapeFor(const fb::PortT& port, const Shape& given, const std::string& what) {
  if (port.sizes.empty() && HaveOneLayout(given, port.shape)) return port.shape;
  if (!port.sizes.empty() && given.size() == port.shape.size()) return given;
  throw InputError(
      "{} has shape {}, but {} must be {}{}; change the array, or compile the model for it", what,
      FormatShape(given), port.name, port.sizes.empty() ? "" : "of the same rank as ",
      FormatShape(port.shape));
}

// Integers are all 1, which suits an index and a mask alike.
Tensor MakeUp(const fb::PortT& port, uint64_t seed) {
  Tensor reals = Tensor::Zeros(Element::kF32, port.shape);
  Fill(std::as_writable_bytes(std::span(reals.bytes)), Element::kF32, {.seed = seed});
  Tensor tensor = Tensor::Zeros(ElementOf(port), port.shape);
  for (size_t i = 0, size = tensor.size(); i < size; ++i)
    tensor.Set(i, IsReal(tensor.element)   ? reals.At(i)
                  : IsByte(tensor.element) ? 127 * std::abs(reals.At(i))
                                           : 1);
  return tensor;
}

}  // namespace

std::map<std::string, std::string> ParseFiles(std::span<const std::string> arguments,
                                              const std::vector<std::string>& names,
                                              std::string_view option) {
  std::map<std::string, std::string> files;
  for (const std::string& argument : arguments) {
    std::optional<std::string> name;
    for (const std::string& known : names) {
      if (argument.starts_with(known + "=") && (!name || known.size() > name->size())) name = known;
    }
    const std::string file = argument.substr(name ? name->size() + 1 : 0);
    if (names.size() == 1 && argument.find('=') == std::string::npos) name = names.front();
    if (!name || file.empty()) {
      throw InputError("cannot use {} {}; write NAME=FILE.npy, where NAME is {}", option, argument,
                       names.empty() ? "one of the model's, which has none" : Join(names, " or "));
    }
    if (!files.emplace(*name, file).second)
      throw InputError("{} {} is given twice; keep one", option, *name);
  }
  return files;
}

std::map<std::string, std::string> ParseFiles(std::span<const std::string> arguments,
                                              const std::vector<fb::PortT>& ports,
                                              std::string_view option) {
  std::vector<std::string> names;
  for (const fb::PortT& port : ports) names.push_back(port.name);
  return ParseFiles(arguments, names, option);
}

Tensors ReadInputs(std::span<const std::string> arguments, const fb::ModelT& model,
                   bool saves_outputs, const Context& context) {
  const std::map<std::string, std::string> files = ParseFiles(arguments, model.inputs, "--input");
  Tensors inputs = FindExamples(files, model, !files.empty() || saves_outputs, context);
  for (const fb::PortT& port : model.inputs) {
    if (!files.contains(port.name)) continue;
    const std::string& file = files.at(port.name);
    Tensor& tensor = inputs[port.name] = ParseNpy(ReadFile(file), ElementOf(port), file);
    tensor.shape = ShapeFor(port, tensor.shape, fmt::format("'{}'", file));
  }
  return inputs;
}

std::vector<Tensors> ReadSteps(std::span<const std::string> arguments, const fb::ModelT& model,
                               const Context& context) {
  const std::map<std::string, std::string> files = ParseFiles(arguments, model.inputs, "--input");
  if (files.empty()) throw InputError("--steps takes its steps from the inputs; add --input");
  const Tensors examples = FindExamples(files, model, true, context);
  std::vector<Tensors> steps;
  for (const fb::PortT& port : model.inputs) {
    if (!files.contains(port.name)) continue;
    const std::string& file = files.at(port.name);
    const Tensor all = ParseNpy(ReadFile(file), ElementOf(port), file);
    if (all.shape.empty() || all.shape[0] == 0 || all.shape[0] > kMaxSteps)
      throw InputError("'{}' has shape {}; with --steps, its first axis counts from 1 to {} steps",
                       file, FormatShape(all.shape), kMaxSteps);
    if (!steps.empty() && all.shape[0] != std::ssize(steps))
      throw InputError("'{}' has {}, but an earlier input has {}; make them agree", file,
                       Count(all.shape[0], "step"), steps.size());
    steps.resize(all.shape[0], examples);
    const Shape shape = ShapeFor(port, {all.shape.begin() + 1, all.shape.end()},
                                 fmt::format("each step of '{}'", file));
    const size_t bytes = all.bytes.size() / steps.size();
    for (size_t i = 0; i < steps.size(); ++i)
      steps[i][port.name] = {all.element, shape, all.bytes.substr(i * bytes, bytes)};
  }
  return steps;
}

Tensors StackSteps(std::span<const Tensors> steps, const fb::ModelT& model) {
  Tensors stacks;
  for (const fb::PortT& port : model.outputs) {
    const Shape& shape = steps.front().at(port.name).shape;
    Tensor& stack = stacks[port.name] = {ElementOf(port), shape};
    stack.shape.insert(stack.shape.begin(), std::ssize(steps));
    for (const Tensors& step : steps) {
      const Tensor& one = step.at(port.name);
      if (one.shape != shape)
        throw InputError(
            "'{}' has shape {} at the first step and {} at step {}, so --steps cannot stack it; "
            "erase that output, or run the model from a program",
            port.name, FormatShape(shape), FormatShape(one.shape), &step - steps.data() + 1);
      stack.bytes += one.bytes;
    }
  }
  return stacks;
}

Tensors WithStandIns(Tensors inputs, const fb::ModelT& model) {
  for (uint64_t seed = 1; const fb::PortT& port : model.inputs) {
    if (!inputs.contains(port.name)) inputs[port.name] = MakeUp(port, seed);
    ++seed;
  }
  return inputs;
}

}  // namespace tiletune::api
