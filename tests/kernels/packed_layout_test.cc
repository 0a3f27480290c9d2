#include "kernels/gen/packed_layout.h"

#include "tests/support/catch.h"

namespace tiletune {
namespace {

TEST_CASE("weights of less than a byte are packed by the same layout") {
  // Three columns, which are 1 2 3, 4 5 6 and 7 8 9.
  const Tensor nibbles{Element::kU8, {5}, "\x21\x43\x65\x87\x09"};
  const PackedLayout layout{.format = {Element::kU8, 4},
                            .nr = 2,
                            .panels = 2,
                            .depth = 4,
                            .whole = {.width = 2, .group = 2},
                            .last = {.width = 1, .group = 1}};
  CHECK(PackWeight(layout, {1, 3, 3, 3, 1}, nibbles) == "\x21\x54\x03\x06\x87\x09");
}

}  // namespace
}  // namespace tiletune
