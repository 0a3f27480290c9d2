#include "kernels/ops/direct/direct_conv.h"

#include <cmath>

#include "common/error.h"

namespace tiletune {
namespace {

MatmulParams InGroups(const Window& window, int64_t groups, MatmulParams w) {
  if (window.channels % groups != 0 || w.n % groups != 0) {
    throw InputError("c={} and n={} do not make {} equal groups; use multiples of that",
                     window.channels, w.n, groups);
  }
  if (groups == 1 && window.channels > kMaxGroupInputs)
    throw InputError("c={} is more than {}; use conv", window.channels, kMaxGroupInputs);
  if (groups > 1 &&
      (window.channels / groups > kMaxGroupInputs || w.n / groups > kMaxGroupOutputs)) {
    throw InputError(
        "a group has {} channels in and {} out, and may have {} and {}; use conv, with a batch for "
        "the groups",
        window.channels / groups, w.n / groups, kMaxGroupInputs, kMaxGroupOutputs);
  }
  if (w.dtype.has_blocks() || w.dtype.is_bfloat16()) {
    throw InputError("a direct convolution cannot have dtype={}; use f32, f16, f16w, i8w, i8 or u8",
                     w.dtype.name);
  }
  w.m = window.Stops();
  w.k = window.Depth() / groups;
  return w;
}

Workload ParseDirect(const Keys& keys, bool is_depthwise) {
  const Window window = ParseWindow(keys);
  CheckWindow(window);
  MatmulParams params = ParseSharedKeys(keys);
  if (!keys.contains("n")) params.n = window.channels;
  return Workload::Make<DirectConv>(
      window, is_depthwise ? window.channels : ParseExtent(keys, "groups"), params);
}

std::vector<std::string> OptionalKeys(const char* own) {
  return {own, "stride", "dilation", "pad", "images", "batch", "dtype", "acc", "epilogue", "math"};
}

}  // namespace

DirectConv::DirectConv(const Window& window, int64_t groups, const MatmulParams& params)
    : SumOfProducts(InGroups(window, groups, params)), window_(window), groups_(groups) {}

std::string DirectConv::Spelling() const {
  if (is_depthwise()) {
    const auto n = w_.n == window_.channels ? std::nullopt : std::optional(w_.n);
    return "depthwise:" + Spell(window_, n) + SpellOptions();
  }
  const std::string groups = groups_ == 1 ? "" : fmt::format(",groups={}", groups_);
  return "direct_conv:" + Spell(window_, w_.n) + groups + SpellOptions();
}

std::vector<Operand> DirectConv::Inputs() const {
  const auto& [images, down, across, channels] = window_;
  Shape weight = {down.taps, across.taps, channels / groups_, w_.n};
  if (is_depthwise()) weight.erase(weight.begin() + 2);
  std::vector<Operand> inputs = {
      {"data", w_.dtype.data, Batched({images, down.extent, across.extent, channels})},
      {kWeight, w_.dtype.weight.element, Batched(weight)}};
  std::ranges::copy(LaterInputs(), std::back_inserter(inputs));
  return inputs;
}

Operand DirectConv::Output() const {
  return {"out", OutputElement(w_),
          Batched({window_.images, window_.down.Stops(), window_.across.Stops(), w_.n})};
}

DirectProblem DirectConv::On(const Target& target) const {
  return {window_,  Opened(window_, {}),           w_.batch, groups_, w_.n,
          w_.dtype, TermOf(w_.epilogue, w_.dtype), target};
}

Generator DirectConv::OnCpu(const Target& target, bool /*has_cold_weights*/) const {
  return DirectOnCpu(On(target));
}

Generator DirectConv::OnVulkan(const Target& target) const { return DirectOnVulkan(On(target)); }

double DirectConv::DistanceTo(const Operation& other) const {
  const auto* const conv = dynamic_cast<const DirectConv*>(&other);
  const bool is_alike = conv != nullptr && conv->is_depthwise() == is_depthwise();
  return is_alike ? Operation::DistanceTo(other) : HUGE_VAL;
}

Workload DirectConv::WithEpilogue(const Epilogue& epilogue) const {
  MatmulParams params = w_;
  params.epilogue = epilogue;
  return Workload::Make<DirectConv>(window_, groups_, params);
}

RowTile DirectConv::TileRows(Interval rows) const {
  Window window = window_;
  std::map<std::string, Interval> inputs = EpilogueParts(rows);
  inputs["data"] = NarrowToRows(window, rows);
  return {Workload::Make<DirectConv>(window, groups_, w_), inputs};
}

Workload DirectConv::Resized(const Shape& sizes) const {
  return Workload::Make<DirectConv>(Nearest(window_, sizes), groups_, w_);
}

Size DirectConv::FlopsAt(const Sizes& sizes) const {
  return Opened(window_, sizes).Stops() * (2 * w_.batch * w_.n * w_.k);
}

OperationKind DepthwiseKind() {
  return {"depthwise",
          {"h", "w", "c", "kernel"},
          OptionalKeys("n"),
          "h=56,w=56,c=96,kernel=7x7,pad=3",
          [](const Keys& keys) { return ParseDirect(keys, true); }};
}

OperationKind DirectConvKind() {
  return {"direct_conv",
          {"h", "w", "c", "n", "kernel"},
          OptionalKeys("groups"),
          "h=224,w=224,c=3,n=32,kernel=3x3,stride=2,pad=1",
          [](const Keys& keys) { return ParseDirect(keys, false); }};
}

}  // namespace tiletune
