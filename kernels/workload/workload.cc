#include "kernels/workload/workload.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "common/error.h"
#include "common/text.h"

namespace tiletune {
namespace {

constexpr int64_t kMaxExtent = (int64_t{1} << 31) - 1;
constexpr double kMaxElements = 0x1p40;
constexpr size_t kMaxWorkloads = 10000;
constexpr std::string_view kExample = "packed_dense:m=128,n=768,k=768";
constexpr std::string_view kConvExample = "conv:h=56,w=56,c=64,n=64,kernel=3x3,pad=1";

Workload Blank(std::string_view operation) {
  if (operation == "dense") return {.operation = Operation::kDense};
  if (operation == "packed_dense") return {.operation = Operation::kPackedDense};
  if (operation == "conv") return {.operation = Operation::kPackedDense, .window = Window()};
  throw InputError("unknown operation '{}'; use dense, packed_dense or conv, as in {}", operation,
                   kExample);
}

int64_t ParseExtent(std::string_view key, std::string_view text) {
  const int64_t extent = ParseInteger(text).value_or(0);
  if (extent < 1 || extent > kMaxExtent) {
    throw InputError("{}={} is not a size; use a whole number from 1 to {}", key, text, kMaxExtent);
  }
  return extent;
}

PanelLayout ParsePanel(Operation operation, const std::string& text) {
  if (operation != Operation::kPackedDense)
    throw InputError("panel={} is for packed_dense; leave it out", text);
  const std::vector<std::string> factors = Split(text, 'x');
  const PanelLayout panel{ParseExtent("panel", factors[0]),
                          factors.size() == 1 ? 1 : ParseInteger(factors[1]).value_or(0)};
  if (factors.size() > 2 || (panel.group != 1 && panel.group != 2 && panel.group != 4)) {
    throw InputError("cannot use panel={}; give its columns, and then x2 or x4 for a group", text);
  }
  return panel;
}

void SetSumType(DType& dtype, const std::string& name) {
  const std::string_view usual = dtype.is_integer() ? "i32" : "f32";
  if (name == "f16" && dtype.data == Element::kF16) {
    dtype.sum = Element::kF16;
  } else if (name != usual) {
    throw InputError("dtype={} cannot sum in '{}'; leave acc out, or use dtype=f16,acc=f16",
                     dtype.name, name);
  }
}

void Set(Workload& workload, const std::string& key, const std::string& value) {
  static const std::map<std::string, int64_t Workload::*> kExtents = {
      {"m", &Workload::m}, {"n", &Workload::n}, {"k", &Workload::k}, {"batch", &Workload::batch}};
  if (workload.window && SetWindowKey(*workload.window, key, value)) return;
  if (workload.window && key != "n" && key != "batch" && key != "dtype" && key != "acc" &&
      key != "epilogue" && key != "math") {
    throw InputError(
        "unknown key '{}' in a conv; use h, w, c, n, kernel, stride, dilation, pad, images, batch, "
        "dtype, acc, epilogue or math",
        key);
  }
  if (const auto extent = kExtents.find(key); extent != kExtents.end()) {
    workload.*extent->second = ParseExtent(key, value);
  } else if (key == "layout") {
    if (value != "nk" && value != "kn")
      throw InputError("unknown layout '{}'; use nk or kn", value);
    workload.layout = value == "nk" ? Layout::kNK : Layout::kKN;
  } else if (key == "dtype") {
    workload.dtype = ParseDType(value);
  } else if (key == "acc") {
    SetSumType(workload.dtype, value);
  } else if (key == "epilogue") {
    workload.epilogue = ParseEpilogue(value);
  } else if (key == "math") {
    if (value != "strict")
      throw InputError("unknown math '{}'; use math=strict, or leave it out", value);
    workload.is_strict = true;
  } else if (key == "panel") {
    workload.panel = ParsePanel(workload.operation, value);
  } else {
    throw InputError(
        "unknown key '{}' in a workload; use m, n, k, batch, layout, dtype, acc, epilogue, math or "
        "panel",
        key);
  }
}

// Spaces do not matter, but "m=16 64" is more likely two sizes than 1664.
void CheckSpacing(std::string_view text) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  for (size_t at = 1; (at = text.find(' ', at)) != std::string_view::npos; ++at) {
    const std::string_view rest = Trim(text.substr(at));
    if (is_digit(text[at - 1]) && !rest.empty() && is_digit(rest[0])) {
      throw InputError("'{}' has a space within a number; close it up, or list sizes as 16/64",
                       text);
    }
  }
}

Workload Settle(Workload w) {
  if (w.window) {
    CheckWindow(*w.window);
    w = WithWindow(w, *w.window);
  }
  CheckLimits(w);
  return std::exchange(w.is_strict, false) ? WithStrictMath(w) : w;
}

Shape Batched(const Workload& workload, Shape shape) {
  if (workload.batch != 1) shape.insert(shape.begin(), workload.batch);
  return shape;
}

Shape DataShape(const Workload& w) {
  if (!w.window) return {w.m, w.k};
  return {w.window->images, w.window->down.extent, w.window->across.extent, w.window->channels};
}

Shape WeightShape(const Workload& w) {
  if (w.window) return {w.n, w.window->down.taps, w.window->across.taps, w.window->channels};
  return w.layout == Layout::kNK ? Shape{w.n, w.k} : Shape{w.k, w.n};
}

Shape OutputShape(const Workload& w) {
  if (!w.window) return {w.m, w.n};
  return {w.window->images, w.window->down.Stops(), w.window->across.Stops(), w.n};
}

}  // namespace

std::vector<Workload> ParseWorkloads(std::string_view text) {
  CheckSpacing(text);
  const std::string normal = Normalize(text);
  const size_t colon = normal.find(':');
  std::vector<Workload> workloads = {Blank(normal.substr(0, colon))};
  std::vector<KeyValue> pairs =
      ParseKeyValues(colon == std::string::npos ? "" : normal.substr(colon + 1), "the workload");
  // It adjusts the dtype, and so comes after it.
  std::ranges::stable_partition(pairs, [](const KeyValue& pair) { return pair.key != "acc"; });

  for (const auto& [key, values] : pairs) {
    const std::vector<std::string> alternatives = Split(values, '/');
    if (workloads.size() * alternatives.size() > kMaxWorkloads) {
      throw InputError("the lists stand for over {} workloads; shorten them", kMaxWorkloads);
    }
    std::vector<Workload> expanded;
    for (const Workload& workload : workloads) {
      for (const std::string& value : alternatives)
        Set(expanded.emplace_back(workload), key, value);
    }
    workloads = std::move(expanded);
  }
  const bool is_conv = workloads.front().window.has_value();
  for (const std::string& required : Split(is_conv ? "h,w,c,n,kernel" : "m,n,k", ',')) {
    if (std::ranges::count(pairs, required, &KeyValue::key) > 0) continue;
    throw InputError("'{}' lacks {}; give {}, as in {}", normal, required,
                     is_conv ? "h, w, c, n and kernel" : "m, n and k",
                     is_conv ? kConvExample : kExample);
  }
  std::ranges::transform(workloads, workloads.begin(), Settle);
  return workloads;
}

Workload WithWindow(Workload w, const Window& window) {
  w.m = window.images * window.down.Stops() * window.across.Stops();
  w.k = window.down.taps * window.across.taps * window.channels;
  w.window = window;
  return w;
}

Workload WithStrictMath(Workload w) {
  w.is_strict = w.is_strict || std::ranges::any_of(w.epilogue, [&](const EpilogueStep& step) {
                  return UsesReciprocal(w, step) && !IsPowerOfTwo(step.constant);
                });
  return w;
}

// The reciprocal of a step's constant is always normal. A half is a result that is rounded.
bool UsesReciprocal(const Workload& w, const EpilogueStep& step) {
  return step.kind == StepKind::kDiv &&
         (IsPowerOfTwo(step.constant) || (!w.is_strict && OutputElement(w) == Element::kF32));
}

void CheckLimits(const Workload& w) {
  CheckSuits(w.epilogue, w.dtype);
  if (w.dtype.is_integer() && w.k > kMostIntegerDepth) {
    throw InputError(
        "k={} could overflow the int32 sums of dtype={}; cut it into parts of at most {}", w.k,
        w.dtype.name, kMostIntegerDepth);
  }
  const auto elements = [&](int64_t rows, int64_t columns) {
    return static_cast<double>(w.batch) * static_cast<double>(rows * columns);
  };
  const double largest =
      std::max({w.m, w.n, w.k, w.batch}) > kMaxExtent
          ? HUGE_VAL
          : std::max({elements(w.m, w.k), elements(w.n, w.k), elements(w.m, w.n)});
  if (largest > kMaxElements) {
    throw InputError(
        "{} has a tensor of {:.2g} values, beyond any device's memory; use a smaller shape",
        Spell(w), largest);
  }
}

std::string Spell(const Workload& w) {
  const std::string_view name = w.operation == Operation::kDense ? "dense" : "packed_dense";
  std::string text = w.window ? "conv:" + Spell(*w.window, w.n)
                              : fmt::format("{}:m={},n={},k={}", name, w.m, w.n, w.k);
  if (w.batch != 1) text += fmt::format(",batch={}", w.batch);
  if (w.layout == Layout::kKN) text += ",layout=kn";
  if (w.dtype != DType()) text += ",dtype=" + Spell(w.dtype);
  if (!w.epilogue.empty()) text += ",epilogue=" + Spell(w.epilogue);
  if (w.is_strict) text += ",math=strict";
  if (w.panel) text += ",panel=" + Spell(*w.panel);
  return text;
}

std::string Spell(const PanelLayout& panel) {
  return std::to_string(panel.columns) + (panel.group == 1 ? "" : fmt::format("x{}", panel.group));
}

std::string SpellForAnyM(Workload w) {
  w.m = 1;
  w.panel.reset();
  std::string text = Spell(w);
  return text.replace(text.find("m=1"), 3, "m=any");
}

double Flops(const Workload& w) {
  return 2 * static_cast<double>(w.batch * w.m * w.n) * static_cast<double>(w.k);
}

std::vector<Operand> Inputs(const Workload& w) {
  const DType& dtype = w.dtype;
  std::vector<Operand> inputs = {{"data", dtype.data, Batched(w, DataShape(w))},
                                 {"weight", dtype.weight, Batched(w, WeightShape(w))}};
  const Operand scale{"scale", Element::kF32, {w.n}};
  if (dtype.is_integer()) inputs.push_back({kDataZeroPoint, dtype.data});
  if (dtype.has_weight_scale()) inputs.push_back(scale);
  for (const EpilogueStep& step : w.epilogue) {
    if (step.kind == StepKind::kBias) inputs.push_back({"bias", dtype.result(), {w.n}});
    if (step.kind == StepKind::kResidual)
      inputs.push_back({"residual", dtype.result(), Output(w).shape});
    if (step.kind == StepKind::kRequant)
      inputs.insert(inputs.end(), {scale, {kOutZeroPoint, dtype.data}});
  }
  return inputs;
}

Operand Output(const Workload& w) { return {"out", OutputElement(w), Batched(w, OutputShape(w))}; }

Element OutputElement(const Workload& w) {
  const bool is_requantised = !w.epilogue.empty() && w.epilogue.back().kind == StepKind::kRequant;
  return is_requantised ? w.dtype.data : w.dtype.result();
}

double TensorBytes(const Workload& w) {
  int64_t bytes = Output(w).bytes();
  for (const Operand& input : Inputs(w)) bytes += input.bytes();
  return static_cast<double>(bytes);
}

}  // namespace tiletune
