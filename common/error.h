// The three ways in which a command stops early, and the check for our own bugs.
#pragma once

#include <fmt/core.h>

#include <source_location>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace tiletune {

class Error : public std::runtime_error {
 public:
  template <typename... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

// The user's mistake. The message says what to change. Exit status 2.
class InputError : public Error {
  using Error::Error;
};

// A sound request that could not be carried out. Exit status 1.
class JobError : public Error {
  using Error::Error;
};

// The user pressed Ctrl-C. Exit status 130.
class Interrupted : public std::exception {};

[[noreturn]] void ReportBug(std::string_view what,
                            std::source_location where = std::source_location::current());

inline void Require(bool holds, std::string_view otherwise,
                    std::source_location where = std::source_location::current()) {
  if (!holds) ReportBug(otherwise, where);
}

// The text of `errno`.
std::string LastSystemError();

}  // namespace tiletune
