#include "tuner/api/tensor_files.h"

#include <cmath>

#include "common/error.h"
#include "common/files.h"
#include "common/npy.h"
#include "common/text.h"
#include "kernels/map/number.h"

namespace tiletune::api {
namespace {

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
  Tensors inputs;
  for (const fb::PortT& port : model.inputs) {
    const auto file = files.find(port.name);
    if (file == files.end()) {
      if (!files.empty() || saves_outputs)
        context.Warn(
            fmt::format("there is no --input {}=FILE.npy, so made-up values stand in", port.name));
      if (std::optional<Tensor> example = FindExample(port)) inputs[port.name] = *example;
      continue;
    }
    Tensor& tensor = inputs[port.name] =
        ParseNpy(ReadFile(file->second), ElementOf(port), file->second);
    if (!HaveOneLayout(tensor.shape, port.shape)) {
      throw InputError(
          "'{}' has shape {}, but {} must be {}; change the array, or compile the model for it",
          file->second, FormatShape(tensor.shape), port.name, FormatShape(port.shape));
    }
    tensor.shape = port.shape;
  }
  return inputs;
}

Tensors WithStandIns(Tensors inputs, const fb::ModelT& model) {
  for (uint64_t seed = 1; const fb::PortT& port : model.inputs) {
    if (!inputs.contains(port.name)) inputs[port.name] = MakeUp(port, seed);
    ++seed;
  }
  return inputs;
}

}  // namespace tiletune::api
