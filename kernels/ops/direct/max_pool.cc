#include "kernels/ops/direct/max_pool.h"

#include <cmath>

#include "common/error.h"

namespace tiletune {
namespace {

Workload ParseMaxPool(const Keys& keys) {
  const Window window = ParseWindow(keys);
  CheckWindow(window);
  return Workload::Make<MaxPool>(window, ParseDTypeKey(keys));
}

}  // namespace

MaxPool::MaxPool(const Window& window, const DType& dtype) : window_(window), dtype_(dtype) {
  if (dtype.data == Element::kF32 && dtype != DType())
    throw InputError("a pool cannot have dtype={}; use f32, f16, i8 or u8", dtype.name);
}

std::string MaxPool::Spelling() const {
  return "max_pool:" + Spell(window_, std::nullopt) +
         (dtype_ == DType() ? "" : ",dtype=" + Spell(dtype_));
}

std::vector<Operand> MaxPool::Inputs() const {
  const auto& [images, down, across, channels] = window_;
  return {{"data", dtype_.data, {images, down.extent, across.extent, channels}}};
}

Operand MaxPool::Output() const {
  const auto& [images, down, across, channels] = window_;
  return {"out", dtype_.data, {images, down.Stops(), across.Stops(), channels}};
}

double MaxPool::Flops() const { return static_cast<double>(window_.Stops() * window_.Depth()); }

DirectProblem MaxPool::On(const Target& target) const {
  return {.window = window_,
          .open = Opened(window_, {}),
          .groups = window_.channels,
          .n = window_.channels,
          .dtype = dtype_,
          .target = target};
}

Generator MaxPool::OnCpu(const Target& target, bool /*has_cold_weights*/) const {
  return DirectOnCpu(On(target));
}

Generator MaxPool::OnVulkan(const Target& target) const { return DirectOnVulkan(On(target)); }

// It is exact, but for what the device flushes to 0.
std::vector<float> MaxPool::Tolerances(const Tensors& inputs, Accuracy accuracy) const {
  if (dtype_.is_integer()) return {};
  const bool flushes_halves = dtype_.data == Element::kF16 && accuracy.has_rough_halves;
  const double least = flushes_halves ? kMinNormalHalf : accuracy.smallest;
  const Tensor out = Reference(inputs);
  std::vector<float> tolerances(out.size());
  for (size_t i = 0; i < out.size(); ++i)
    tolerances[i] = std::abs(out.At(i)) < least ? static_cast<float>(least) : 0;
  return tolerances;
}

// Values below 0 show padding that is taken for zeros.
std::vector<TestVector> MaxPool::MakeTestVectors() const {
  const float reach = dtype_.is_integer() ? 128 : 1;
  const float middle = dtype_.data == Element::kU8 ? reach : 0;
  const auto make = [&](const char* name, const Pattern& data) {
    const Patterns patterns = {{"data", data}};
    return TestVector{name, patterns, [this, patterns](Accuracy accuracy) {
                        const Tensors inputs = GenerateInputs(Inputs(), patterns);
                        return Expected{Reference(inputs), Tolerances(inputs, accuracy)};
                      }};
  };
  return {make("low values", {.seed = 1, .scale = reach / 2, .offset = middle - reach / 2}),
          make("random values", {.seed = 2, .scale = reach, .offset = middle})};
}

Shape MaxPool::Extents() const {
  return {window_.Stops(), window_.channels, window_.down.taps * window_.across.taps};
}

RowTile MaxPool::TileRows(Interval rows) const {
  Window window = window_;
  const Interval data = NarrowToRows(window, rows);
  return {Workload::Make<MaxPool>(window, dtype_), {{"data", data}}};
}

Workload MaxPool::Resized(const Shape& sizes) const {
  return Workload::Make<MaxPool>(Nearest(window_, sizes), dtype_);
}

Size MaxPool::FlopsAt(const Sizes& sizes) const {
  return Opened(window_, sizes).Stops() * window_.Depth();
}

OperationKind MaxPoolKind() {
  return {"max_pool",
          {"h", "w", "c", "kernel"},
          {"stride", "dilation", "pad", "images", "dtype"},
          "h=112,w=112,c=64,kernel=3x3,stride=2,pad=1",
          ParseMaxPool};
}

}  // namespace tiletune
