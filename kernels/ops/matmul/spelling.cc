// Between a matmul and its text. matmul.h declares these.

#include <bit>

#include "common/error.h"
#include "kernels/ops/matmul/matmul.h"

namespace tiletune {
namespace {

std::string ValueOf(const Keys& keys, const std::string& key, const std::string& usual) {
  return keys.contains(key) ? keys.at(key) : usual;
}

PanelLayout ParsePanel(const std::string& text) {
  const std::vector<std::string> factors = Split(text, 'x');
  const PanelLayout panel{ParseExtent({{"panel", factors[0]}}, "panel"),
                          factors.size() == 1 ? 1 : ParseInteger(factors[1]).value_or(0)};
  if (factors.size() > 2 || (panel.group != 1 && panel.group != 2 && panel.group != 4))
    throw InputError("cannot use panel={}; give its columns, and then x2 or x4 for a group", text);
  return panel;
}

std::string Spell(const PanelLayout& panel) {
  return std::to_string(panel.columns) + (panel.group == 1 ? "" : fmt::format("x{}", panel.group));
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

bool IsSecondOf(const Keys& keys, const std::string& key, const char* first, const char* second) {
  const std::string value = ValueOf(keys, key, first);
  if (value == first || value == second) return value == second;
  throw InputError("unknown {} '{}'; use {} or {}", key, value, first, second);
}

void SetBlockFormat(DType& dtype, const Keys& keys) {
  for (const char* key : {"block", "zeros", "scales", "act"}) {
    if (keys.contains(key) && !dtype.has_blocks())
      throw InputError("{}={} is for dtype=q4 or q8; leave it out", key, keys.at(key));
  }
  if (keys.contains("block")) {
    const int64_t block = ParseInteger(keys.at("block")).value_or(0);
    if (block < kMinBlock || block > kMaxBlock || !std::has_single_bit<uint64_t>(block))
      throw InputError("cannot use block={}; use 16, 32, 64, 128 or 256", keys.at("block"));
    dtype.weight.block = static_cast<int>(block);
  }
  dtype.weight.has_zero_points = IsSecondOf(keys, "zeros", "no", "yes");
  if (IsSecondOf(keys, "scales", "f32", "f16")) dtype.weight.scale = Element::kF16;
  dtype.quantises_data = IsSecondOf(keys, "act", "f32", "i8");
}

template <bool PacksAhead>
Workload Parse(const Keys& keys) {
  MatmulParams w = ParseSharedKeys(keys);
  w.packs_ahead = PacksAhead;
  w.m = ParseExtent(keys, "m");
  w.k = ParseExtent(keys, "k");
  w.layout = IsSecondOf(keys, "layout", "nk", "kn") ? Layout::kKN : Layout::kNK;
  SetBlockFormat(w.dtype, keys);
  if (w.panel && !PacksAhead)
    throw InputError("panel={} is for packed_dense; leave it out", keys.at("panel"));
  return Workload::Make<Matmul>(w);
}

OperationKind KindOf(const char* name, Workload (*parse)(const Keys&)) {
  return {name,
          {"m", "n", "k"},
          {"batch", "layout", "dtype", "acc", "block", "zeros", "scales", "act", "epilogue", "math",
           "panel"},
          "m=128,n=768,k=768",
          parse};
}

}  // namespace

OperationKind DenseKind() { return KindOf("dense", Parse<false>); }
OperationKind PackedDenseKind() { return KindOf("packed_dense", Parse<true>); }

MatmulParams ParseSharedKeys(const Keys& keys) {
  MatmulParams w{.n = ParseExtent(keys, "n"),
                 .batch = ParseExtent(keys, "batch"),
                 .dtype = ParseDType(ValueOf(keys, "dtype", "f32"))};
  if (keys.contains("acc")) SetSumType(w.dtype, keys.at("acc"));
  if (keys.contains("epilogue")) w.epilogue.steps = ParseSteps(keys.at("epilogue"));
  if (keys.contains("panel")) w.panel = ParsePanel(keys.at("panel"));
  w.epilogue.is_strict = keys.contains("math");
  if (w.epilogue.is_strict && keys.at("math") != "strict")
    throw InputError("unknown math '{}'; use math=strict, or leave it out", keys.at("math"));
  return w;
}

std::string Matmul::Spelling() const {
  return fmt::format("{}:m={},n={},k={}{}", w_.packs_ahead ? "packed_dense" : "dense", w_.m, w_.n,
                     w_.k, SpellOptions());
}

std::string Matmul::SpellOptions() const {
  std::string text = w_.batch == 1 ? "" : fmt::format(",batch={}", w_.batch);
  if (w_.layout == Layout::kKN) text += ",layout=kn";
  if (w_.dtype != DType()) text += ",dtype=" + Spell(w_.dtype);
  text += Spell(w_.epilogue, w_.dtype);
  return w_.panel ? text + ",panel=" + Spell(*w_.panel) : text;
}

std::string Matmul::Identifier() const {
  return fmt::format("m{}_n{}_k{}{}{}", w_.m, w_.n, w_.k, IdentifyOptions(),
                     w_.packs_ahead ? "" : "_dense");
}

// A word needs no key if it speaks for itself.
std::string Matmul::IdentifyOptions() const {
  std::string text;
  for (const auto& [key, value] : ParseKeyValues(SpellOptions(), "a workload")) {
    const bool is_number = key == "batch" || key == "panel" || key == "block";
    const bool is_type = key == "acc" || key == "scales" || key == "act";
    text += "_" +
            (is_number ? key
             : is_type ? key + "_"
                       : "") +
            (key == "zeros" ? key : AsIdentifier(value));
  }
  return text;
}

}  // namespace tiletune
