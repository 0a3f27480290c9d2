// The keys of every sum of products. sum_of_products.h declares these.

#include "common/error.h"
#include "kernels/ops/sums/sum_of_products.h"

namespace tiletune {
namespace {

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

}  // namespace

MatmulParams ParseSharedKeys(const Keys& keys) {
  MatmulParams w{.n = ParseExtent(keys, "n"),
                 .batch = ParseExtent(keys, "batch"),
                 .dtype = ParseDTypeKey(keys)};
  if (keys.contains("acc")) SetSumType(w.dtype, keys.at("acc"));
  if (keys.contains("epilogue")) w.epilogue.steps = ParseSteps(keys.at("epilogue"));
  if (keys.contains("panel")) w.panel = ParsePanel(keys.at("panel"));
  w.epilogue.is_strict = keys.contains("math");
  if (w.epilogue.is_strict && keys.at("math") != "strict")
    throw InputError("unknown math '{}'; use math=strict, or leave it out", keys.at("math"));
  return w;
}

std::string SumOfProducts::SpellOptions() const {
  std::string text = w_.batch == 1 ? "" : fmt::format(",batch={}", w_.batch);
  if (w_.layout == Layout::kKN) text += ",layout=kn";
  if (w_.dtype != DType()) text += ",dtype=" + Spell(w_.dtype);
  text += Spell(w_.epilogue, w_.dtype);
  return w_.panel ? text + ",panel=" + Spell(*w_.panel) : text;
}

// A word needs no key if it speaks for itself.
std::string SumOfProducts::IdentifyOptions() const {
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
