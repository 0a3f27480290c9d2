// Sizes that hang on symbols, against the plain arithmetic of their values.

#include <random>

#include "kernels/program/size_writer.h"
#include "proto/size_table.h"
#include "tests/support/catch.h"

namespace tiletune {
namespace {

const std::array<Symbol, 3> kSymbols = {
    Symbol{0, "n", 0, 9, 1}, {1, "h", 1, 40, 1}, {2, "w", 5, 17, 5}};

using SymbolRow = std::array<int64_t, 3>;

struct Drawn {
  Size size;
  std::function<int64_t(const SymbolRow&)> value;
};

Drawn DrawSize(std::mt19937& random, int depth) {
  const auto pick = static_cast<int64_t>(random() % 19);
  if (depth == 0) {
    if (pick < 6) return {pick * 3 - 4, [=](const SymbolRow&) { return pick * 3 - 4; }};
    return {Size(kSymbols[pick % 3]), [=](const SymbolRow& v) { return v[pick % 3]; }};
  }
  const Drawn a = DrawSize(random, depth - 1);
  const Drawn b = DrawSize(random, static_cast<int>(random() % depth));
  const auto both = [&](auto combine) {
    return Drawn{combine(a.size, b.size), [=](const SymbolRow& v) {
                   return combine(Size(a.value(v)), Size(b.value(v))).fixed();
                 }};
  };
  switch (pick % 8) {
    case 0: return both(std::plus());
    case 1: return both(std::minus());
    case 2: return both(std::multiplies());
    case 3: return both([](const Size& x, const Size& y) { return Min(x, y); });
    case 4: return both([](const Size& x, const Size& y) { return Max(x, y); });
    case 5: return both([](const Size& x, const Size& y) { return FloorDiv(x, Max(y, 1)); });
    case 6: return both([=](const Size& x, const Size&) { return CeilDiv(x, pick); });
    default: return both([=](const Size& x, const Size&) { return x % pick; });
  }
}

TEST_CASE("a size has the value of its formula, within its bounds, here and in a program") {
  std::mt19937 random(1);
  for (int round = 0; round < 400; ++round) {
    const auto [size, value] = DrawSize(random, 3);
    const auto [other, other_value] = DrawSize(random, 2);
    INFO(Print(size) << ", beside " << Print(other));
    std::vector<int64_t> words;
    Encode(size, words);
    std::span<const int64_t> rest = words;
    const Size decoded = DecodeSize(rest);
    Program program;
    for (const Symbol& s : kSymbols)
      program.symbols.push_back({.name = s.name, .low = s.low, .high = s.high, .first = s.low});
    const uint32_t number = SizeWriter(program).Add(size);
    SizeTable table(program);
    const auto [low, high, is_at_most] = std::tuple(size.low(), size.high(), IsAtMost(size, other));

    for (int sample = 0; sample < 24; ++sample) {
      SymbolRow values{};
      for (const Symbol& s : kSymbols) {
        const int64_t between = s.low + static_cast<int64_t>(random() % (s.high - s.low + 1));
        values[s.id] = std::array{s.low, s.high, between, between}[random() % 4];
        table.Set(s.id, values[s.id]);
      }
      const int64_t expected = value(values);
      const auto of = [&](const Symbol& s) { return values[s.id]; };
      REQUIRE(std::array{size.At(of), decoded.At(of), table[number]} ==
              std::array{expected, expected, expected});
      REQUIRE((low <= expected && expected <= high));
      REQUIRE((!is_at_most || expected <= other_value(values)));
    }
  }
}

TEST_CASE("sizes that are worked out in different ways are equal") {
  const Size n(kSymbols[0]);
  const Size h(kSymbols[1]);
  CHECK((n + 1) * (h + 2) == h * n + 2 + h + 2 * n);
  CHECK(384 * n * h / (32 * h) == 12 * n);
  CHECK(CeilDiv(CeilDiv(h, 2), 2) == CeilDiv(h, 4));
  CHECK(Min(h, 64) == h);
  CHECK(((h % 16).low() == 0 && (h % 16).high() == 15));
  CHECK(((h / 4 - h / 8) * (n / 4 - n / 8)).low() == 0);
  CHECK((h * n / Size(kSymbols[2]) % 16).high() == 15);
  CHECK(Print(CeilDiv(h, 2)) == "(h + 1) // 2");
  CHECK_THROWS_AS(n < h, NotFixed);
  CHECK_THROWS_AS(n * INT64_MAX * 2, InputError);
}

}  // namespace
}  // namespace tiletune
