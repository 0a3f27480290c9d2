// Constant data for C, described apart from any one machine. The runtime lays it out in its own
// memory, and an export in a library for another system.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace tiletune {

// A kernel's code, which goes at the start of a page that can be run.
using Image = std::span<const uint8_t>;

// Bytes that go at a multiple of 64.
struct Data {
  std::string_view bytes;
};

// A kernel that another object of the library defines.
struct External {
  std::string symbol;
};

// One pointer-sized field of a C struct: a number, or the address of one of the others.
struct Field;
using Fields = std::vector<Field>;
struct Field : std::variant<int64_t, std::string, Image, Data, External, Fields> {
  using variant::variant;
};

inline void Append(Fields& fields, Fields more) {
  std::ranges::move(more, std::back_inserter(fields));
}

}  // namespace tiletune
