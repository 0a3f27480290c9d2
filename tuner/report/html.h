// Markup has a type of its own, and whatever is not of that type is escaped on its way into a page.
// So no name from a user or an agent can be forgotten.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <type_traits>

namespace tiletune {

struct Html {
  std::string markup;

  void operator+=(const Html& more) { markup += more.markup; }
};

// Safe between tags, and within an attribute's quotes.
std::string Escape(std::string_view text);

template <typename T>
auto ToMarkup(const T& value) {
  if constexpr (std::is_same_v<T, Html>) {
    return std::string_view(value.markup);
  } else if constexpr (std::is_arithmetic_v<T>) {
    return value;
  } else {
    return Escape(value);
  }
}

// As fmt::format.
template <typename... Args>
Html Markup(fmt::format_string<decltype(ToMarkup(std::declval<const Args&>()))...> pattern,
            const Args&... args) {
  return {fmt::format(pattern, ToMarkup(args)...)};
}

}  // namespace tiletune
