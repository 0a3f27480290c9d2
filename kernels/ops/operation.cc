#include "kernels/ops/operation.h"

#include <algorithm>
#include <cmath>
#include <typeinfo>

#include "common/error.h"
#include "common/text.h"

namespace tiletune {

Workload::Workload(std::shared_ptr<const Operation> operation)
    : operation_(std::move(operation)), spelling_(operation_->Spelling()) {}

Generator OpenGenerator(SpaceDefinition space,
                        const std::function<Plan(const Config&, const Sizes&)>& generate) {
  return {.space = std::move(space),
          .generate = [=](const Config& config) { return generate(config, {}); },
          .generate_open = generate};
}

Generator Operation::OnVulkan(const Target& /*target*/) const {
  throw InputError("{} has no kernel for a GPU; use a CPU", Spelling());
}

std::vector<TestVector> Operation::MakeTestVectors() const {
  const auto make = [&](const char* name, uint32_t max_integer) {
    Patterns patterns;
    for (uint64_t seed = 1; const Operand& input : Inputs())
      patterns[input.name] = {.seed = seed++, .max_integer = max_integer};
    return TestVector{name, patterns, [this, patterns](Accuracy accuracy) {
                        const Tensors inputs = GenerateInputs(Inputs(), patterns);
                        return Expected{Reference(inputs), Tolerances(inputs, accuracy)};
                      }};
  };
  return {make("small integers", 7), make("random reals", 0)};
}

double Operation::DistanceTo(const Operation& other) const {
  const bool is_alike = typeid(*this) == typeid(other) && dtype() == other.dtype();
  return is_alike ? Distance(Extents(), other.Extents()) : HUGE_VAL;
}

std::string Operation::Identifier() const { return AsIdentifier(Spelling()); }

Workload Operation::WithEpilogue(const Epilogue& /*epilogue*/) const {
  ReportBug("the operation has no epilogue");
}

std::optional<Term> Operation::formula() const {
  return epilogue() != nullptr ? epilogue()->formula : std::nullopt;
}

Workload Operation::WithFormula(const std::optional<Term>& formula) const {
  return WithEpilogue({epilogue()->steps, epilogue()->is_strict, formula});
}

RowTile Operation::TileRows(Interval /*rows*/) const { ReportBug("the operation has one row"); }

Workload Operation::Resized(const Shape& /*sizes*/) const {
  ReportBug("the operation has no open sizes");
}

Size Operation::FlopsAt(const Sizes& /*sizes*/) const {
  ReportBug("the operation has no open sizes");
}

std::optional<Operand> WeightOf(const Operation& operation) {
  const std::vector<Operand> inputs = operation.Inputs();
  const auto weight = std::ranges::find(inputs, kWeight, &Operand::name);
  return weight == inputs.end() ? std::nullopt : std::optional(*weight);
}

std::vector<Operand> PackedInputs(const Operation& operation) {
  std::vector<Operand> inputs = operation.Inputs();
  std::erase_if(inputs, std::not_fn(&Operand::is_packed));
  return inputs;
}

int64_t PackedInputBytes(const Operation& operation) {
  int64_t bytes = 0;
  for (const Operand& input : PackedInputs(operation)) bytes += input.bytes();
  return bytes;
}

std::vector<Operand> OperandsOf(const Operation& operation) {
  std::vector<Operand> operands = operation.Inputs();
  for (const Operand& output : operation.Outputs()) {
    if (std::ranges::count(operands, output.name, &Operand::name) == 0) operands.push_back(output);
  }
  return operands;
}

double TensorBytes(const Operation& operation) {
  int64_t bytes = 0;
  for (const Operand& operand : OperandsOf(operation)) bytes += operand.bytes();
  return static_cast<double>(bytes);
}

Tensors GenerateInputs(std::span<const Operand> inputs, const Patterns& patterns, Tensors given) {
  for (const Operand& input : inputs) {
    if (given.contains(input.name)) continue;
    Tensor& tensor = given[input.name] = Tensor::Zeros(input.element, input.shape);
    Fill(std::as_writable_bytes(std::span(tensor.bytes)), input.element, patterns.at(input.name));
  }
  return given;
}

Workload Tunable(const Workload& workload) {
  return workload->formula() ? workload->WithFormula(std::nullopt) : workload;
}

Workload WithStrictMath(const Workload& workload) {
  const Epilogue* const epilogue = workload->epilogue();
  if (epilogue == nullptr) return workload;
  return workload->WithEpilogue({epilogue->steps, true, epilogue->formula});
}

}  // namespace tiletune
