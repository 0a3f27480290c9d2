#pragma once

namespace tiletune {

// Makes one visitor for std::visit out of a lambda for each alternative.
template <typename... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};

}  // namespace tiletune
