#include "common/text.h"

#include "common/test_data.h"
#include "common/text_file.h"
#include "tests/support/catch.h"
#include "tests/support/errors.h"

namespace tiletune {
namespace {

using namespace std::string_view_literals;

TEST_CASE("times and sizes keep three digits") {
  CHECK(FormatSeconds(1.234e-3) == "1.23 ms");
  CHECK(FormatSeconds(999.7e-6) == "1.00 ms");
  CHECK(FormatSeconds(42e-9) == "42.0 ns");
  CHECK(FormatSeconds(1800) == "1800 s");
  CHECK(FormatBytes(3.0 * (1 << 30)) == "3.00 GiB");
}

TEST_CASE("a number is the whole text or nothing") {
  CHECK(ParseInteger("010") == 10);
  CHECK_FALSE(ParseInteger("12x"));
  CHECK_FALSE(ParseInteger("99999999999999999999"));
  CHECK(ParseReal("-2.5e1") == -25);
  CHECK_FALSE(ParseReal("nan"));
  CHECK_FALSE(ParseReal(""));
}

TEST_CASE("text reads the same however it was saved") {
  const auto saved = GENERATE("\xc3\xa9\nb"sv, "\xef\xbb\xbf\xc3\xa9\r\nb"sv, "\xc3\xa9\rb"sv,
                              "\xff\xfe\xe9\0\r\0\n\0b\0"sv, "\xfe\xff\0\xe9\0\n\0b"sv,
                              "\xff\xfe\0\0\xe9\0\0\0\n\0\0\0b\0\0\0"sv);
  CHECK(DecodeText(saved, "a.txt") == "\xc3\xa9\nb");
}

TEST_CASE("an encoding is never guessed") {
  const auto complaint = [](std::string_view saved) {
    return Complaint([&] { DecodeText(saved, "a.txt"); });
  };
  CHECK(complaint("a\r\n\xcf\xf0\xe8"sv) ==
        "'a.txt', line 2: this is not UTF-8 text; save the file as UTF-8");
  CHECK_THAT(complaint("a\0b\0"sv), Says("like UTF-16 with no byte-order mark"));
  CHECK_THAT(complaint("\xff\xfex\0y"sv), Says("not UTF-16 text"));
}

TEST_CASE("seeded data is what every released agent generates") {
  std::vector<float> values(6);
  Fill(std::as_writable_bytes(std::span(values)), Element::kF32,
       {.seed = 1, .max_integer = 7, .scale = 0.5});
  CHECK(values == std::vector<float>{-0.5, 0.5, -3.5, -3.5, -1.5, 2});
  Fill(std::as_writable_bytes(std::span(values)), Element::kF32,
       {.seed = 2, .period = 3, .window_begin = 1, .window_end = 2});
  CHECK(std::ranges::count(values, 0) == 4);
  CHECK(values[1] == Approx(0.69647));
  CHECK(values[4] == Approx(0.73278));
}

}  // namespace
}  // namespace tiletune
