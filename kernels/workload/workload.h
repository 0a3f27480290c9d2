// What to compute: out[m,n] = epilogue(data[m,k] x weight[n,k]^T), all row-major.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/tensor.h"
#include "kernels/workload/epilogue.h"
#include "kernels/workload/window.h"

namespace tiletune {

inline constexpr int64_t kMaxExtent = INT32_MAX;

enum class Operation : uint8_t {
  // The weight arrives as it is at each call.
  kDense,
  // The weight is constant, and is packed once ahead.
  kPackedDense,
};

enum class Layout : uint8_t { kNK, kKN };

// The form of a packed weight, which is otherwise the search's to choose.
struct PanelLayout {
  int64_t columns = 1;
  // Lanes of a vector that each column takes.
  int64_t group = 1;

  auto operator<=>(const PanelLayout&) const = default;
};

struct Workload {
  Operation operation = Operation::kDense;
  int64_t m = 1;
  int64_t n = 1;
  int64_t k = 1;
  // A leading dimension of data, weight, residual and out. The bias is shared.
  int64_t batch = 1;
  Layout layout = Layout::kNK;
  DType dtype;
  Epilogue epilogue;
  // Kernels that have the same can share one packed weight, whatever their m.
  std::optional<PanelLayout> panel;
  // A convolution is a packed_dense whose rows of data are gathered from images.
  std::optional<Window> window;
  // A `div` step is then a true division, where its reciprocal would give other bits.
  bool is_strict = false;

  bool packs_ahead() const { return operation == Operation::kPackedDense; }
  bool operator==(const Workload&) const = default;
};

// One spelling may stand for several, as in "dense:m=16/64,n=8,k=8". Throws InputError.
std::vector<Workload> ParseWorkloads(std::string_view text);

// Sets m and k to suit.
Workload WithWindow(Workload workload, const Window& window);

// Only a workload whose result it could change becomes strict.
Workload WithStrictMath(Workload workload);

// Whether the step is carried out as a product with its constant's reciprocal.
bool UsesReciprocal(const Workload& workload, const EpilogueStep& step);

// Throws InputError if it is beyond the limits of a workload.
void CheckLimits(const Workload& workload);

// The canonical spelling. Defaults are left out, so that a new key never orphans a record.
std::string Spell(const Workload& workload);
std::string Spell(const PanelLayout& panel);

// For people to read: with "any" for m, and no panel.
std::string SpellForAnyM(Workload workload);

double Flops(const Workload& workload);

struct Operand {
  std::string name;
  Element element = Element::kF32;
  // Empty for a zero point.
  Shape shape;

  int64_t bytes() const { return ElementCount(shape) * TraitsOf(element).bytes; }
};

inline constexpr const char* kDataZeroPoint = "data_zero_point";
inline constexpr const char* kOutZeroPoint = "out_zero_point";

// Data and weight; the data's zero point or the weight's scale, if it has one; and then the
// epilogue's operands in its order.
std::vector<Operand> Inputs(const Workload& workload);
Operand Output(const Workload& workload);
Element OutputElement(const Workload& workload);

// Of the inputs and the output together.
double TensorBytes(const Workload& workload);

}  // namespace tiletune
