// A value of a TOML file that knows where it stands, so that every complaint has its line.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "common/error.h"

namespace tiletune::api {

// What reads a value throws InputError, and says that `what` was expected, if it is of another
// kind.
struct Toml {
  enum class Kind : uint8_t { kScalar, kArray, kTable };

  Kind kind = Kind::kScalar;
  // Its name in its table.
  std::string key;
  // Such as "blur.toml:7: knobs.STEP".
  std::string place;
  // The first is a date or a time.
  std::variant<std::monostate, bool, int64_t, double, std::string> scalar;
  // In the order of the file.
  std::vector<Toml> children;

  [[noreturn]] void Expected(std::string_view what) const;

  template <typename T>
  const T& Get(std::string_view what) const {
    if (!std::holds_alternative<T>(scalar)) Expected(what);
    return std::get<T>(scalar);
  }

  // Finite, and perhaps written as an integer.
  double Real(std::string_view what) const;
  const std::vector<Toml>& Items(std::string_view what) const;

  // These are for a table. A key that is absent is null, or an empty table or array.
  const Toml* Find(std::string_view name) const;
  std::span<const Toml> EntriesOf(std::string_view name) const;
  std::span<const Toml> ItemsOf(std::string_view name, std::string_view what) const;
  void AllowOnly(const std::vector<std::string>& keys) const;

  // Puts its place in front of any InputError from `read`.
  template <typename Read>
  auto Blamed(const Read& read) const try {
    return read();
  } catch (const InputError& error) {
    throw InputError("{}: {}", place, error.what());
  }
};

// Throws InputError.
Toml ParseToml(std::string_view bytes, const std::string& file_name);

}  // namespace tiletune::api
