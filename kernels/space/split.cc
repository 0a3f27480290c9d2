#include "kernels/space/split.h"

#include <algorithm>
#include <map>
#include <set>

#include "common/error.h"
#include "common/text.h"

namespace tiletune {
namespace {

constexpr size_t kMaxDrawn = 2'000'000;

int64_t ParseAtLeast(const KeyValue& pair, int64_t least) {
  const int64_t number = ParseInteger(pair.value).value_or(least - 1);
  if (number < least) {
    throw InputError("{}={} in --split must be a whole number, {} or more", pair.key, pair.value,
                     least);
  }
  return number;
}

std::vector<Factors> ParseCandidates(std::string_view text, std::string_view knob) {
  std::vector<Factors> candidates;
  for (const std::string& piece : Split(text, '/')) {
    const Value value = ParseValue(piece, knob);
    if (!std::holds_alternative<Factors>(value)) {
      throw InputError("cannot read '{}' in --split; list factors from 1 up, as in values=4x8/2x16",
                       piece);
    }
    candidates.push_back(std::get<Factors>(value));
  }
  return candidates;
}

std::set<int64_t> FactorPool(Policy policy, int64_t extent) {
  std::set<int64_t> pool;
  for (int64_t f = 1; policy != Policy::kPower2 && f * f <= extent; ++f) {
    if (extent % f == 0) pool.insert({f, extent / f});
  }
  for (int64_t f = 1; policy != Policy::kFactors && f <= extent; f *= 2) pool.insert(f);
  return pool;
}

// Every sequence of `count` factors whose product is no more than `room`.
std::vector<Factors> Draw(const std::set<int64_t>& pool, int64_t count, int64_t room) {
  if (count == 0) return {{}};
  std::vector<Factors> drawn;
  for (const int64_t factor : pool) {
    if (factor > room) break;
    for (Factors& outer : Draw(pool, count - 1, room / factor)) {
      outer.push_back(factor);
      drawn.push_back(std::move(outer));
    }
    if (drawn.size() > kMaxDrawn)
      throw InputError("the split has over {} values; give it fewer outputs", kMaxDrawn);
  }
  return drawn;
}

bool Divides(const Factors& factors, int64_t extent) {
  for (const int64_t factor : factors) {
    if (extent % factor != 0) return false;
    extent /= factor;
  }
  return true;
}

std::vector<Factors> Unfiltered(const SplitRule& rule, int64_t extent, int64_t count,
                                std::span<const Value> fit) {
  if (rule.policy == Policy::kCandidate) return rule.candidates;
  if (rule.policy != Policy::kFit) return Draw(FactorPool(rule.policy, extent), count, extent);
  std::vector<Factors> innermost;
  for (const Value& value : fit) {
    const auto& factors = std::get<Factors>(value);
    Factors& kept = innermost.emplace_back(factors.end() - count, factors.end());
    // A block can shrink to meet the cap, and its tile still fits the device.
    for (int64_t i = 0; i + 1 < count; ++i) kept[i] = std::min(kept[i], rule.max_factor);
  }
  return innermost;
}

}  // namespace

std::optional<Policy> FindPolicy(const std::string& name) {
  static const std::map<std::string, Policy> kPolicies = {{"fit", Policy::kFit},
                                                          {"factors", Policy::kFactors},
                                                          {"power2", Policy::kPower2},
                                                          {"verbose", Policy::kVerbose},
                                                          {"candidate", Policy::kCandidate}};
  return kPolicies.contains(name) ? std::optional(kPolicies.at(name)) : std::nullopt;
}

SplitRule ParseSplitRule(std::string_view text) {
  const std::string normal = Normalize(text);
  const size_t colon = normal.find(':');
  if (colon == std::string::npos) {
    throw InputError("cannot read --split {}; write it as in tile_m:policy=factors,max=16", text);
  }
  SplitRule rule{.knob = normal.substr(0, colon)};
  std::optional<Policy> policy;
  std::optional<bool> tails;
  for (const KeyValue& pair : ParseKeyValues(normal.substr(colon + 1), "--split")) {
    if (pair.key == "outputs") {
      rule.outputs = ParseAtLeast(pair, 2);
    } else if (pair.key == "max") {
      rule.max_factor = ParseAtLeast(pair, 1);
    } else if (pair.key == "values") {
      rule.candidates = ParseCandidates(pair.value, rule.knob);
    } else if (pair.key == "policy" && FindPolicy(pair.value)) {
      policy = FindPolicy(pair.value);
    } else if (pair.key == "tails" && (pair.value == "yes" || pair.value == "no")) {
      tails = pair.value == "yes";
    } else {
      throw InputError(
          "cannot use {}={} in --split; it takes outputs=N, max=N, tails=yes|no, values=4x8/2x16 "
          "and policy=fit|factors|power2|verbose|candidate",
          pair.key, pair.value);
    }
  }
  rule.policy = policy.value_or(rule.candidates.empty() ? Policy::kFit : Policy::kCandidate);
  rule.tails = tails.value_or(rule.policy != Policy::kFactors);
  if ((rule.policy == Policy::kCandidate) == rule.candidates.empty()) {
    throw InputError("policy=candidate and values go together, as in {}:{}", rule.knob,
                     "policy=candidate,values=4x8/2x16");
  }
  return rule;
}

std::vector<Value> SplitValues(const SplitRule& rule, int64_t extent, int64_t factor_count,
                               std::span<const Value> fit) {
  const int64_t count = rule.outputs.value_or(factor_count + 1) - 1;
  if (count > factor_count) {
    throw InputError("{} makes at most {} loops; use outputs={} or fewer", rule.knob,
                     factor_count + 1, factor_count + 1);
  }
  std::vector<Value> values;
  std::set<Factors> seen;
  for (const Factors& factors : Unfiltered(rule, extent, count, fit)) {
    if (rule.outputs ? std::ssize(factors) != count : std::ssize(factors) > count) {
      throw InputError("{}={} does not suit a split with outputs={}; give it {}", rule.knob,
                       Spell(factors), count + 1, Count(count, "factor"));
    }
    if (std::ranges::max(factors) <= rule.max_factor && (rule.tails || Divides(factors, extent)) &&
        seen.insert(factors).second) {
      values.emplace_back(factors);
    }
  }
  if (values.empty()) {
    throw InputError("--split leaves {} no value for the extent {}; relax its max or tails",
                     rule.knob, extent);
  }
  return values;
}

}  // namespace tiletune
