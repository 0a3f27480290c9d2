#include "kernels/ops/registry.h"

#include <algorithm>

#include "common/error.h"
#include "kernels/ops/attention/attention.h"
#include "kernels/ops/conv/conv.h"
#include "kernels/ops/custom/custom.h"
#include "kernels/ops/direct/direct_conv.h"
#include "kernels/ops/direct/max_pool.h"
#include "kernels/ops/matmul/matmul.h"
#include "kernels/ops/serial/non_zero.h"
#include "kernels/ops/serial/scatter.h"
#include "kernels/ops/serial/suppression.h"
#include "kernels/ops/serial/top_k.h"

namespace tiletune {
namespace {

constexpr size_t kMaxWorkloads = 10000;

std::vector<OperationKind>& Kinds() {
  static std::vector<OperationKind> kinds = {DenseKind(),     PackedDenseKind(), ConvKind(),
                                             DepthwiseKind(), DirectConvKind(),  MaxPoolKind(),
                                             AttentionKind(), ScatterKind(),     TopKKind(),
                                             NonZeroKind(),   SuppressionKind(), CustomKind()};
  return kinds;
}

const OperationKind& FindKind(std::string_view name) {
  std::vector<std::string> names;
  for (const OperationKind& kind : Kinds()) {
    if (!kind.is_tunable) continue;
    if (kind.name == name) return kind;
    if (!kind.example.empty()) names.push_back(kind.name);
  }
  throw InputError("unknown operation '{}'; use {}, as in packed_dense:m=128,n=768,k=768", name,
                   ListWords(names, "or"));
}

void CheckKey(const OperationKind& kind, const std::string& key) {
  std::vector<std::string> keys = kind.required_keys;
  keys.insert(keys.end(), kind.optional_keys.begin(), kind.optional_keys.end());
  if (std::ranges::count(keys, key) == 0)
    throw InputError("unknown key '{}' for {}; use {}", key, kind.name, ListWords(keys, "or"));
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

}  // namespace

void RegisterOperation(OperationKind kind) { Kinds().push_back(std::move(kind)); }

std::vector<Workload> ParseWorkloads(std::string_view text) {
  CheckSpacing(text);
  const std::string normal = Normalize(text);
  const size_t colon = normal.find(':');
  const OperationKind& kind = FindKind(normal.substr(0, colon));

  std::vector<Keys> combinations(1);
  for (const auto& [key, values] :
       ParseKeyValues(colon == std::string::npos ? "" : normal.substr(colon + 1), "the workload")) {
    CheckKey(kind, key);
    const std::vector<std::string> alternatives = Split(values, '/');
    if (combinations.size() * alternatives.size() > kMaxWorkloads)
      throw InputError("the lists stand for over {} workloads; shorten them", kMaxWorkloads);
    for (const Keys& keys : std::exchange(combinations, {})) {
      for (const std::string& value : alternatives) combinations.emplace_back(keys)[key] = value;
    }
  }
  for (const std::string& required : kind.required_keys) {
    if (combinations.front().contains(required)) continue;
    if (kind.example.empty())
      throw InputError("'{}' lacks {}; copy the whole spelling from best", normal, required);
    throw InputError("'{}' lacks {}; give {}, as in {}:{}{}", normal, required,
                     ListWords(kind.required_keys, "and"), kind.name, kind.example,
                     normal.ends_with(',') ? ", in quotes if it has spaces" : "");
  }
  std::vector<Workload> workloads;
  std::ranges::transform(combinations, std::back_inserter(workloads), kind.parse);
  return workloads;
}

Workload ParseSpelling(std::string_view spelling, std::string_view attachment) {
  const size_t colon = spelling.find(':');
  const auto kind = std::ranges::find(Kinds(), spelling.substr(0, colon), &OperationKind::name);
  if (kind != Kinds().end() && !attachment.empty()) return kind->decode(attachment);
  if (kind == Kinds().end() || kind->is_tunable) return ParseWorkloads(spelling).front();
  Keys keys;
  for (const auto& [key, value] : ParseKeyValues(spelling.substr(colon + 1), "a spelling"))
    keys[key] = value;
  return kind->parse(keys);
}

std::optional<Workload> TryParseWorkload(std::string_view text) try {
  return ParseWorkloads(text).front();
} catch (const InputError&) {
  return std::nullopt;
}

int64_t ParseExtent(const Keys& keys, const std::string& key) {
  if (!keys.contains(key)) return 1;
  const int64_t extent = ParseInteger(keys.at(key)).value_or(0);
  if (extent >= 1 && extent <= kMaxExtent) return extent;
  throw InputError("{}={} is not a size; use a whole number from 1 to {}", key, keys.at(key),
                   kMaxExtent);
}

DType ParseDTypeKey(const Keys& keys) {
  return keys.contains("dtype") ? ParseDType(keys.at("dtype")) : DType();
}

size_t ParseChoice(const Keys& keys, const std::string& key,
                   const std::vector<std::string>& words) {
  if (!keys.contains(key)) return 0;
  const auto word = std::ranges::find(words, keys.at(key));
  if (word != words.end()) return word - words.begin();
  throw InputError("unknown {} '{}'; use {}", key, keys.at(key), ListWords(words, "or"));
}

}  // namespace tiletune
