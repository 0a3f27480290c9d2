#include "kernels/space/config.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "common/error.h"
#include "common/text.h"

namespace tiletune {
namespace {

constexpr int64_t kMaxFactor = (int64_t{1} << 31) - 1;

}  // namespace

const Value* Find(const Config& config, std::string_view knob) {
  const auto found = std::ranges::find(config, knob, &Setting::knob);
  return found == config.end() ? nullptr : &found->value;
}

Value ParseValue(std::string_view text, std::string_view knob) {
  Factors factors;
  for (const std::string& piece : Split(Lowercase(text), 'x'))
    factors.push_back(ParseInteger(piece).value_or(0));
  if (std::ranges::min(factors) >= 1 && std::ranges::max(factors) <= kMaxFactor) return factors;
  const bool is_meant_as_factors =
      factors.size() > 1 && std::isdigit(static_cast<unsigned char>(text[0])) != 0;
  if (text.empty() || is_meant_as_factors) RefuseFactors(text, knob);
  return std::string(text);
}

void RefuseFactors(std::string_view text, std::string_view knob) {
  throw InputError("cannot read {}={}; use whole numbers from 1 to {}, joined by x as in 8x6", knob,
                   text, kMaxFactor);
}

Config ParseConfig(std::string_view text) {
  std::string compact(text);
  std::erase_if(compact, [](unsigned char c) { return std::isspace(c) != 0; });
  Config config;
  for (const auto& [knob, value] : ParseKeyValues(compact, "the knobs")) {
    config.push_back({knob, ParseValue(value, knob)});
  }
  return config;
}

std::string Spell(const Value& value) {
  if (const auto* word = std::get_if<std::string>(&value)) return *word;
  return fmt::format("{}", fmt::join(std::get<Factors>(value), "x"));
}

std::string Spell(const Config& config) {
  std::vector<std::string> settings;
  for (const Setting& setting : config)
    settings.push_back(setting.knob + "=" + Spell(setting.value));
  return Join(settings, ",");
}

double Distance(const Value& a, const Value& b) {
  const auto* first = std::get_if<Factors>(&a);
  const auto* second = std::get_if<Factors>(&b);
  if (first == nullptr || second == nullptr) return a == b ? 0 : 1;
  double distance = 0;
  for (auto x = first->rbegin(), y = second->rbegin(); x != first->rend() && y != second->rend();
       ++x, ++y) {
    distance += std::abs(std::log2(static_cast<double>(*x) / static_cast<double>(*y)));
  }
  return distance;
}

}  // namespace tiletune
