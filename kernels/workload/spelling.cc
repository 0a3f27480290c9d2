// Between workloads and their text. workload.h declares these.

#include <algorithm>
#include <map>
#include <utility>

#include "common/error.h"
#include "common/text.h"
#include "kernels/workload/workload.h"

namespace tiletune {
namespace {

constexpr size_t kMaxWorkloads = 10000;

using Keys = std::vector<std::string>;

// What may stand before the colon.
struct Operator {
  std::string name;
  Workload blank;
  Keys required;
  Keys optional;
  std::string_view example;
};

const std::vector<Operator>& Operators() {
  static const Keys kOfMatmuls = {"batch", "layout", "dtype", "acc", "epilogue", "math", "panel"};
  static const std::vector<Operator> kAll = {
      {"dense", {.operation = Operation::kDense}, {"m", "n", "k"}, kOfMatmuls, "m=128,n=768,k=768"},
      {"packed_dense",
       {.operation = Operation::kPackedDense},
       {"m", "n", "k"},
       kOfMatmuls,
       "m=128,n=768,k=768"},
      {"conv",
       {.operation = Operation::kPackedDense, .window = Window()},
       {"h", "w", "c", "n", "kernel"},
       {"stride", "dilation", "pad", "images", "batch", "dtype", "acc", "epilogue", "math"},
       "h=56,w=56,c=64,n=64,kernel=3x3,pad=1"}};
  return kAll;
}

// "a, b or c".
std::string List(const Keys& words, std::string_view conjunction) {
  return fmt::format("{} {} {}", Join(std::span(words).first(words.size() - 1), ", "), conjunction,
                     words.back());
}

const Operator& FindOperator(std::string_view name) {
  Keys names;
  for (const Operator& known : Operators()) {
    if (known.name == name) return known;
    names.push_back(known.name);
  }
  throw InputError("unknown operation '{}'; use {}, as in packed_dense:m=128,n=768,k=768", name,
                   List(names, "or"));
}

const Operator& OperatorOf(const Workload& w) {
  const auto found = std::ranges::find_if(Operators(), [&](const Operator& known) {
    return known.blank.operation == w.operation &&
           known.blank.window.has_value() == w.window.has_value();
  });
  Require(found != Operators().end(), "a workload has no operator");
  return *found;
}

void CheckKey(const Operator& op, const std::string& key) {
  Keys keys = op.required;
  keys.insert(keys.end(), op.optional.begin(), op.optional.end());
  if (std::ranges::count(keys, key) == 0)
    throw InputError("unknown key '{}' in a {}; use {}", key, op.name, List(keys, "or"));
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
  } else {
    Require(key == "panel", "an operator has a key that nothing reads");
    workload.panel = ParsePanel(workload.operation, value);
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

}  // namespace

std::vector<Workload> ParseWorkloads(std::string_view text) {
  CheckSpacing(text);
  const std::string normal = Normalize(text);
  const size_t colon = normal.find(':');
  const Operator& op = FindOperator(normal.substr(0, colon));
  Require(&OperatorOf(op.blank) == &op, "two operators would share their spelling in the log");
  std::vector<Workload> workloads = {op.blank};
  std::vector<KeyValue> pairs =
      ParseKeyValues(colon == std::string::npos ? "" : normal.substr(colon + 1), "the workload");
  // It adjusts the dtype, and so comes after it.
  std::ranges::stable_partition(pairs, [](const KeyValue& pair) { return pair.key != "acc"; });

  for (const auto& [key, values] : pairs) {
    CheckKey(op, key);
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
  for (const std::string& required : op.required) {
    if (std::ranges::count(pairs, required, &KeyValue::key) > 0) continue;
    throw InputError("'{}' lacks {}; give {}, as in {}:{}{}", normal, required,
                     List(op.required, "and"), op.name, op.example,
                     normal.ends_with(',') ? ", in quotes if it has spaces" : "");
  }
  std::ranges::transform(workloads, workloads.begin(), Settle);
  return workloads;
}

std::string Spell(const Workload& w) {
  std::string text =
      OperatorOf(w).name + ":" +
      (w.window ? Spell(*w.window, w.n) : fmt::format("m={},n={},k={}", w.m, w.n, w.k));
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

}  // namespace tiletune
