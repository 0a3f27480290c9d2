#include "kernels/gen/knob_table.h"

#include "common/error.h"
#include "common/overloaded.h"

namespace tiletune {

Value KnobField::Get() const {
  const auto get_numbers = [](const Numbers& numbers) -> Value {
    Factors factors(numbers.count);
    for (size_t i = 0; i < numbers.count; ++i) factors[i] = *numbers.members[i];
    return factors;
  };
  return std::visit(
      Overloaded{get_numbers,
                 [](const Words& w) -> Value { return std::string(w.words[*w.choice]); },
                 [](const Operands* operands) { return operands->ToValue(); }},
      members_);
}

void KnobField::Set(const Value& value) const {
  const auto set_numbers = [&](const Numbers& numbers) {
    const auto& factors = std::get<Factors>(value);
    Require(factors.size() <= numbers.count, "a knob has more meanings than members");
    size_t place = numbers.count - factors.size();
    for (const int64_t factor : factors) *numbers.members.at(place++) = factor;
  };
  std::visit(Overloaded{set_numbers,
                        [&](const Words& w) {
                          *w.choice = std::ranges::find(w.words, std::get<std::string>(value)) -
                                      w.words.begin();
                        },
                        [&](Operands* operands) { *operands = Operands::From(value); }},
             members_);
}

std::vector<Value> EachOf(std::span<const int> numbers) {
  std::vector<Value> values;
  for (const int number : numbers) values.emplace_back(Factors{number});
  return values;
}

std::vector<Value> EachOf(std::span<const std::string_view> words) {
  std::vector<Value> values;
  for (const std::string_view word : words) values.emplace_back(std::string(word));
  return values;
}

}  // namespace tiletune
