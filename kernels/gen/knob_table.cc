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
                 [](const Words& w) -> Value { return *w.is_second ? w.second : w.first; },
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
  std::visit(
      Overloaded{set_numbers,
                 [&](const Words& w) { *w.is_second = std::get<std::string>(value) == w.second; },
                 [&](Operands* operands) { *operands = Operands::From(value); }},
      members_);
}

std::vector<Value> EachOf(std::span<const int> numbers) {
  std::vector<Value> values;
  for (const int number : numbers) values.emplace_back(Factors{number});
  return values;
}

}  // namespace tiletune
