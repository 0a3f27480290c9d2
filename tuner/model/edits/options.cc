#include "tuner/model/edits/options.h"

#include <algorithm>
#include <cmath>

#include "common/error.h"
#include "common/text.h"

namespace tiletune::model {

EditOptions::EditOptions(const std::string& text, const std::vector<std::string>& keys) {
  if (text.empty()) return;
  for (const auto& [key, value] : ParseKeyValues(Normalize(text), "its options")) {
    if (std::ranges::count(keys, key) == 0)
      throw InputError("there is no option '{}'; use {}", key, Join(keys, ", "));
    values_[key] = value;
  }
}

bool EditOptions::Is(const std::string& key, const std::string& value) const {
  return Has(key) && values_.at(key) == value;
}

std::string EditOptions::Choice(const std::string& key,
                                const std::vector<std::string>& choices) const {
  const std::string& value = Has(key) ? values_.at(key) : choices.front();
  if (std::ranges::count(choices, value) > 0) return value;
  throw InputError("there is no {} '{}'; use {}", key, value, Join(choices, " or "));
}

std::vector<int64_t> EditOptions::Integers(const std::string& key, int64_t least, int64_t most,
                                           char separator) const {
  std::vector<int64_t> numbers;
  if (!Has(key)) return numbers;
  for (const std::string& word : Split(values_.at(key), separator)) {
    numbers.push_back(ParseInteger(word).value_or(least - 1));
    if (numbers.back() < least || numbers.back() > most)
      throw InputError("in {}, '{}' is not a whole number from {} to {}", key, word, least, most);
  }
  return numbers;
}

std::optional<int64_t> EditOptions::Integer(const std::string& key, int64_t least,
                                            int64_t most) const {
  const std::vector<int64_t> numbers = Integers(key, least, most, ',');
  return numbers.empty() ? std::nullopt : std::optional(numbers[0]);
}

std::vector<double> EditOptions::Reals(const std::string& key, int64_t channels,
                                       double usual) const {
  std::vector<double> numbers;
  for (const std::string& word :
       Has(key) ? Split(values_.at(key), '/') : std::vector<std::string>()) {
    numbers.push_back(ParseReal(word).value_or(HUGE_VAL));
    if (!std::isfinite(static_cast<float>(numbers.back())))
      throw InputError("in {}, '{}' is not a number", key, word);
  }
  if (numbers.size() <= 1) numbers.assign(channels, numbers.empty() ? usual : double{numbers[0]});
  if (std::ssize(numbers) == channels) return numbers;
  throw InputError("{} has {} values, and the image has {}; give one, or one for each", key,
                   numbers.size(), Count(channels, "channel"));
}

}  // namespace tiletune::model
