// How an epilogue is spelled: as steps, such as "bias+relu", each of which stands for a formula.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/gen/epilogue.h"
#include "kernels/target/dtype.h"

namespace tiletune {

enum class StepKind : uint8_t {
  kBias,
  kResidual,
  kRelu,
  kRelu6,
  kMul,
  kDiv,
  kGelu,
  kSilu,
  kSigmoid,
  kTanh,
  kRequant
};

// How far the generated activations may be from the true functions, besides the result's own
// rounding. The second holds for silu, sigmoid and tanh, down to results of the third's size.
inline constexpr double kGeluError = 4e-7;
inline constexpr double kActivationRelativeError = 4e-7;
inline constexpr double kActivationFloor = 1e-35;

struct EpilogueStep {
  StepKind kind = StepKind::kRelu;
  // For kMul and kDiv.
  float constant = 0;

  bool operator==(const EpilogueStep&) const = default;
};

struct Epilogue {
  std::vector<EpilogueStep> steps;
  // A `div` step is then a true division, where its reciprocal would give other bits.
  bool is_strict = false;
  // What a model does after the steps, which has no spelling. Its sums are the steps' result.
  std::optional<Term> formula;
};

// All of it, from the sums to what is stored.
Term TermOf(const Epilogue& epilogue, const DType& dtype);
Element OutputElement(const Epilogue& epilogue, const DType& dtype);

// One step on `x`. Only kMul and kDiv use the constant.
Term FormulaOf(StepKind kind, const Term& x, const Term& constant, const DType& dtype);

// Whether the step is carried out as a product with its constant's reciprocal.
bool UsesReciprocal(const EpilogueStep& step, bool is_strict, const DType& dtype);

std::string_view Name(StepKind kind);

// The factor by which the step's constant enlarges a value; 1 if it has none.
double Gain(const EpilogueStep& step);

// Of either sign. Its reciprocal is then exact.
bool IsPowerOfTwo(double value);

// Reads normalized text such as "bias+mul:0.5+relu". Throws InputError.
std::vector<EpilogueStep> ParseSteps(std::string_view text);

// Throws InputError if the steps make no sense together, or for the type.
void CheckSteps(std::span<const EpilogueStep> steps, const DType& dtype);

// The keys that it adds to a workload, each after a comma.
std::string Spell(const Epilogue& epilogue, const DType& dtype);

}  // namespace tiletune
