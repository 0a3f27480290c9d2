// The steps applied to each sum before it is stored.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/workload/dtype.h"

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

using Epilogue = std::vector<EpilogueStep>;

std::string_view Name(StepKind kind);

// The factor by which the step's constant enlarges a value; 1 if it has none.
double Gain(const EpilogueStep& step);

// Of either sign. Its reciprocal is then exact.
bool IsPowerOfTwo(double value);

// Reads normalized text such as "bias+mul:0.5+relu". Throws InputError.
Epilogue ParseEpilogue(std::string_view text);

// Throws InputError if a step makes no sense for the type.
void CheckSuits(const Epilogue& epilogue, const DType& dtype);

std::string Spell(std::span<const EpilogueStep> epilogue);

}  // namespace tiletune
