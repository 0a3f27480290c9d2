#include "common/element.h"

#include <cmath>

#include "tests/support/catch.h"
#include "tests/support/tensors.h"

namespace tiletune {
namespace {

double FromHalf(uint16_t bits) { return ReadElement(Element::kF16, &bits, 0); }

uint16_t ToHalf(double value) {
  uint16_t bits = 0;
  WriteElement(Element::kF16, &bits, 0, value);
  return bits;
}

TEST_CASE("halves have the values that IEEE 754 gives them") {
  CHECK(FromHalf(0x0001) == 0x1p-24);
  CHECK(FromHalf(0x0400) == 0x1p-14);
  CHECK(FromHalf(0x3555) == 0.333251953125);
  CHECK(FromHalf(0xc000) == -2);
  CHECK(FromHalf(0x7bff) == 65504);
  CHECK(FromHalf(0xfc00) == -HUGE_VAL);
  CHECK(std::isnan(FromHalf(0x7c01)));
  CHECK(std::isnan(FromHalf(ToHalf(NAN))));
  CHECK(ToHalf(65519.9) == 0x7bff);
  CHECK(ToHalf(65520) == 0x7c00);
  CHECK(ToHalf(-1e300) == 0xfc00);
  CHECK(ToHalf(-0.0) == 0x8000);
}

TEST_CASE("a value goes to the nearest half, and a tie to the even one") {
  int wrong = 0;
  for (uint16_t bits = 0; bits < 0x7bff; ++bits) {
    const double tie = (FromHalf(bits) + FromHalf(bits + 1)) / 2;
    const bool is_right = ToHalf(FromHalf(bits)) == bits && ToHalf(tie) == bits + bits % 2 &&
                          ToHalf(std::nextafter(tie, 0)) == bits &&
                          ToHalf(std::nextafter(tie, HUGE_VAL)) == bits + 1;
    wrong += is_right ? 0 : 1;
  }
  CHECK(wrong == 0);
}

TEST_CASE("integers round to even and saturate") {
  CHECK(ValuesOf(TensorOf(Element::kI8, {-999, -2.5, 1.5, 999})) == Numbers{-128, -2, 2, 127});
  CHECK(ValuesOf(TensorOf(Element::kU8, {-1, 254.5, 256})) == Numbers{0, 254, 255});
  CHECK(ValuesOf(TensorOf(Element::kI32, {-1e10, 16777217})) == Numbers{INT32_MIN, 16777217});
}

}  // namespace
}  // namespace tiletune
