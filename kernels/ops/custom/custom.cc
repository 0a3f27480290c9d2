#include "kernels/ops/custom/custom.h"

#include <fmt/ranges.h>

#include <cmath>
#include <filesystem>

#include "common/error.h"
#include "common/hash.h"
#include "common/text.h"
#include "kernels/ops/custom/custom_space.h"

namespace tiletune {
namespace {

constexpr size_t kIdLetters = 16;

// All that the spelling has.
struct CustomLabel {
  std::string name;
  // Of its first buffer, for people to tell its sizes apart by.
  Shape shape;
  double flops = 0;
  std::string id;
};

// What a log can tell of a kernel: enough to look it up, sort it and report it.
class LoggedKernel : public Operation {
 public:
  explicit LoggedKernel(CustomLabel label) : label_(std::move(label)) {}

  std::string Spelling() const override {
    return fmt::format("custom:name={},shape={}{},id={}", label_.name, fmt::join(label_.shape, "x"),
                       label_.flops > 0 ? fmt::format(",flops={:.0f}", label_.flops) : "",
                       label_.id);
  }

  std::vector<Operand> Inputs() const override { return {}; }
  Operand Output() const override { return {.shape = {0}}; }
  double Flops() const override { return label_.flops; }
  Tensor Reference(const Tensors& /*inputs*/) const override { ReportBug("it has an oracle"); }
  DType dtype() const override { return kAnyDType; }
  Shape Extents() const override { return label_.shape; }
  bool is_custom() const final { return true; }

  Generator OnCpu(const Target& target, bool /*has_cold_weights*/) const override {
    return OnVulkan(target);
  }
  Generator OnVulkan(const Target& /*target*/) const override {
    throw InputError("a log does not hold the source of {}; name the kernel's .toml file instead",
                     Spelling());
  }

  // So a search starts from the winners of the kernel's earlier versions, and of its other sizes.
  double DistanceTo(const Operation& other) const override {
    const auto* const kernel = dynamic_cast<const LoggedKernel*>(&other);
    const bool is_alike = kernel != nullptr && kernel->label_.name == label_.name &&
                          kernel->label_.shape.size() == label_.shape.size();
    return is_alike ? Distance(Extents(), other.Extents()) : HUGE_VAL;
  }

  std::string Identifier() const override {
    return fmt::format("{}_{}", label_.name, fmt::join(label_.shape, "x"));
  }

 private:
  CustomLabel label_;
};

CustomLabel LabelOf(const CustomDefinition& definition, const Oracle& oracle) {
  std::string key = EncodeDefinition(definition) + fmt::to_string(oracle.limit_seconds);
  for (const Tensors* tensors : {&oracle.inputs, &oracle.outputs}) {
    for (const auto& [name, tensor] : *tensors) key += name + Hash(tensor.bytes);
    key += ";";
  }
  for (const auto& [name, tolerance] : oracle.tolerances)
    key += fmt::format("{} {} {};", name, tolerance.relative, tolerance.absolute.value_or(-1));
  const std::string name = definition.is_shader()
                               ? std::filesystem::path(definition.files.main).stem().string()
                               : definition.entry;
  return {Lowercase(AsIdentifier(name)),
          (definition.inputs.empty() ? definition.outputs : definition.inputs).front().shape,
          definition.flops, Hash(key).substr(0, kIdLetters)};
}

class CustomKernel final : public LoggedKernel {
 public:
  CustomKernel(CustomDefinition definition, Oracle oracle)
      : LoggedKernel(LabelOf(definition, oracle)),
        definition_(std::make_shared<const CustomDefinition>(std::move(definition))),
        oracle_(std::move(oracle)) {}

  std::vector<Operand> Inputs() const override { return definition_->inputs; }
  Operand Output() const override { return definition_->outputs.front(); }
  std::vector<Operand> Outputs() const override { return definition_->outputs; }
  const Oracle* oracle() const override { return &oracle_; }
  std::string Attachment() const override { return EncodeDefinition(*definition_); }

  Generator OnCpu(const Target& target, bool /*has_cold_weights*/) const override {
    if (definition_->is_shader())
      throw InputError("'{}' is a shader; add --device vulkan", definition_->files.main);
    if (target.threads > 1) {
      throw InputError("'{}' is called on one thread, not {}; add --threads 1",
                       definition_->files.main, target.threads);
    }
    return MakeGenerator();
  }

  Generator OnVulkan(const Target& /*target*/) const override {
    if (definition_->is_shader()) return MakeGenerator();
    throw InputError("'{}' is C, which a GPU cannot run; use --device cpu",
                     definition_->files.main);
  }

 private:
  Generator MakeGenerator() const {
    return {CustomSpace(*definition_), [definition = definition_](const Config& config) {
              return CustomPlan(*definition, config);
            }};
  }

  std::shared_ptr<const CustomDefinition> definition_;
  Oracle oracle_;
};

Workload ParseCustom(const Keys& keys) {
  CustomLabel label{.name = AsIdentifier(keys.at("name")), .id = AsIdentifier(keys.at("id"))};
  for (const std::string& extent : Split(keys.at("shape"), 'x'))
    label.shape.push_back(ParseExtent({{"shape", extent}}, "shape"));
  if (keys.contains("flops"))
    label.flops =
        static_cast<double>(std::max<int64_t>(ParseInteger(keys.at("flops")).value_or(0), 0));
  return Workload::Make<LoggedKernel>(std::move(label));
}

// It can be compiled, but not checked.
Workload DecodeCustomKernel(std::string_view attachment) {
  return MakeCustomKernel(DecodeDefinition(attachment), {});
}

}  // namespace

Workload MakeCustomKernel(CustomDefinition definition, Oracle oracle) {
  return Workload::Make<CustomKernel>(std::move(definition), std::move(oracle));
}

OperationKind CustomKind() {
  return {.name = "custom",
          .required_keys = {"name", "shape", "id"},
          .optional_keys = {"flops"},
          .parse = ParseCustom,
          .decode = DecodeCustomKernel};
}

}  // namespace tiletune
