#include "kernels/map/size.h"

#include <algorithm>

#include "common/text.h"

namespace tiletune {
namespace {

using Atoms = std::vector<std::shared_ptr<const Size::Atom>>;
using Monomial = Size::Monomial;
using AtomKind = Size::Atom::Kind;

// No fixed size that is ever encoded has this value.
constexpr int64_t kOpenMark = INT64_MIN + 1;

constexpr auto kDigestOfAtom = [](const auto& atom) { return atom->digest; };

// Multiplying both by a third keeps this order, as long division needs.
bool ComesFirst(const Atoms& a, const Atoms& b) {
  if (a.size() != b.size()) return a.size() > b.size();
  return std::ranges::lexicographical_compare(a, b, {}, kDigestOfAtom, kDigestOfAtom);
}

bool AreSame(const Atoms& a, const Atoms& b) {
  return std::ranges::equal(a, b, {}, kDigestOfAtom, kDigestOfAtom);
}

void RefuseIf(bool overflows) {
  if (overflows) throw InputError("a size is too large to work out");
}

int64_t CheckedSum(int64_t a, int64_t b) {
  RefuseIf(__builtin_add_overflow(a, b, &a));
  return a;
}

int64_t CheckedProduct(int64_t a, int64_t b) {
  RefuseIf(__builtin_mul_overflow(a, b, &a));
  return a;
}

// With its constant as the last.
std::vector<Monomial> AllMonomials(const Size& size) {
  std::vector<Monomial> all(size.monomials().begin(), size.monomials().end());
  if (size.constant() != 0) all.push_back({size.constant()});
  return all;
}

int DepthOf(const Size& size) {
  int depth = 0;
  for (const Monomial& monomial : size.monomials()) {
    for (const auto& atom : monomial.atoms) depth = std::max(depth, atom->depth);
  }
  return depth;
}

void EncodeAtom(const Size::Atom& atom, std::vector<int64_t>& words) {
  const Symbol& s = atom.symbol;
  words.push_back(static_cast<int64_t>(atom.kind));
  if (atom.kind == AtomKind::kSymbol) {
    words.insert(words.end(), {s.id, s.low, s.high, s.usual});
  } else {
    Encode(atom.a, words);
    Encode(atom.b, words);
  }
}

Size FromAtom(Size::Atom atom, int64_t low, int64_t high) {
  // Each level may double the words of the one before.
  constexpr size_t kMaxWords = 1 << 14;
  if (low == high) return low;
  std::vector<int64_t> words;
  EncodeAtom(atom, words);
  RefuseIf(words.size() > kMaxWords);
  atom.low = low;
  atom.high = high;
  atom.depth = 1 + std::max(DepthOf(atom.a), DepthOf(atom.b));
  atom.digest = DigestOf(BytesOf(words));
  return {0, {{1, {std::make_shared<const Size::Atom>(std::move(atom))}}}};
}

Size Extreme(AtomKind kind, Size a, Size b) {
  const bool is_max = kind == AtomKind::kMax;
  if (IsAtMost(a, b)) return is_max ? b : a;
  if (IsAtMost(b, a)) return is_max ? a : b;
  std::array<std::vector<int64_t>, 2> words;
  Encode(a, words[0]);
  Encode(b, words[1]);
  if (words[1] < words[0]) std::swap(a, b);
  const auto pick = [&](int64_t x, int64_t y) { return is_max ? std::max(x, y) : std::min(x, y); };
  return FromAtom({kind, {}, a, b}, pick(a.low(), b.low()), pick(a.high(), b.high()));
}

// Of what WholeTimes has left over.
Size QuotientOfRest(const Size& rest, const Size& divisor) {
  if (rest == 0 || rest == -1) return rest;
  if (IsAtMost(0, rest) && IsAtMost(rest + 1, divisor)) return 0;
  for (const auto& [factor, atoms] : rest.monomials()) {
    // (a + x / d) / divisor is (a d + x) / (d divisor).
    const Size::Atom& inner = *atoms.front();
    if (factor != 1 || atoms.size() > 1 || inner.kind != AtomKind::kQuotient) continue;
    return FloorDiv((rest - Size(0, {{1, atoms}})) * inner.b + inner.a, inner.b * divisor);
  }
  if (const int64_t common = std::gcd(ContentOf(rest - rest.constant()), ContentOf(divisor));
      common > 1)
    return FloorDiv(WholeTimes(rest, common), WholeTimes(divisor, common));
  const int64_t least = std::max<int64_t>(divisor.low(), 1);
  const int64_t most = std::max<int64_t>(divisor.high(), 1);
  return FromAtom({AtomKind::kQuotient, {}, rest, divisor},
                  std::min(FloorDiv(rest.low(), least), FloorDiv(rest.low(), most)),
                  std::max(FloorDiv(rest.high(), least), FloorDiv(rest.high(), most)));
}

int64_t ValueOfAtom(const Size::Atom& atom, const SymbolValues& values) {
  if (atom.kind == AtomKind::kSymbol) return values(atom.symbol);
  const int64_t a = atom.a.At(values);
  const int64_t b = atom.b.At(values);
  if (atom.kind == AtomKind::kQuotient) return FloorDiv(a, std::max<int64_t>(b, 1));
  return atom.kind == AtomKind::kMin ? std::min(a, b) : std::max(a, b);
}

std::string PrintAtom(const Size::Atom& atom, bool is_alone) {
  const auto operand = [](const Size& x) {
    const std::string text = Print(x);
    return text.find(' ') == std::string::npos ? text : "(" + text + ")";
  };
  if (atom.kind == AtomKind::kSymbol) return atom.symbol.name;
  if (atom.kind != AtomKind::kQuotient)
    return fmt::format("{}({}, {})", atom.kind == AtomKind::kMin ? "min" : "max", atom.a, atom.b);
  const std::string text = operand(atom.a) + " // " + operand(atom.b);
  return is_alone ? text : "(" + text + ")";
}

}  // namespace

Size::Size(const Symbol& symbol)
    : Size(FromAtom({AtomKind::kSymbol, symbol}, symbol.low, symbol.high)) {}

Size::Size(int64_t constant, std::vector<Monomial> monomials) : constant_(constant) {
  constexpr size_t kMaxMonomials = 256;
  for (Monomial& monomial : monomials) std::ranges::sort(monomial.atoms, {}, kDigestOfAtom);
  std::ranges::sort(monomials, ComesFirst, &Monomial::atoms);
  std::vector<Monomial> collected;
  for (Monomial& next : monomials) {
    if (next.atoms.empty()) {
      constant_ = CheckedSum(constant_, next.factor);
    } else if (!collected.empty() && AreSame(collected.back().atoms, next.atoms)) {
      collected.back().factor = CheckedSum(collected.back().factor, next.factor);
    } else {
      collected.push_back(std::move(next));
    }
  }
  std::erase_if(collected, [](const Monomial& monomial) { return monomial.factor == 0; });
  if (collected.empty()) return;
  RefuseIf(collected.size() > kMaxMonomials || collected[0].atoms.size() > kMaxMonomials);
  monomials_ = std::make_shared<const std::vector<Monomial>>(std::move(collected));
}

std::span<const Monomial> Size::monomials() const {
  return is_fixed() ? std::span<const Monomial>() : *monomials_;
}

int64_t Size::fixed() const {
  if (is_fixed()) return constant_;
  throw NotFixed("it needs a fixed size in place of {}", *this);
}

int64_t Size::At(const SymbolValues& values) const {
  int64_t sum = constant_;
  for (const Monomial& monomial : monomials()) {
    int64_t product = monomial.factor;
    for (const auto& atom : monomial.atoms)
      product = CheckedProduct(product, ValueOfAtom(*atom, values));
    sum = CheckedSum(sum, product);
  }
  return sum;
}

int64_t Size::usual() const { return is_fixed() ? constant_ : At(&Symbol::usual); }

std::map<int, Symbol> Size::Symbols() const {
  std::map<int, Symbol> symbols;
  At([&](const Symbol& symbol) { return symbols.emplace(symbol.id, symbol).first->second.low; });
  return symbols;
}

bool Size::operator==(const Size& other) const {
  const auto are_alike = [](const Monomial& a, const Monomial& b) {
    return a.factor == b.factor && AreSame(a.atoms, b.atoms);
  };
  return constant_ == other.constant_ &&
         (monomials_ == other.monomials_ ||
          std::ranges::equal(monomials(), other.monomials(), are_alike));
}

Size operator+(const Size& a, const Size& b) {
  const int64_t constant = CheckedSum(a.constant(), b.constant());
  if (a.is_fixed() && b.is_fixed()) return constant;
  std::vector<Monomial> all(a.monomials().begin(), a.monomials().end());
  all.insert(all.end(), b.monomials().begin(), b.monomials().end());
  return {constant, std::move(all)};
}

Size operator-(const Size& a, const Size& b) { return a + -b; }

Size operator*(const Size& a, const Size& b) {
  if (a.is_fixed() && b.is_fixed()) return CheckedProduct(a.constant(), b.constant());
  std::vector<Monomial> all;
  for (const Monomial& x : AllMonomials(a)) {
    for (Monomial y : AllMonomials(b)) {
      y.factor = CheckedProduct(x.factor, y.factor);
      y.atoms.insert(y.atoms.end(), x.atoms.begin(), x.atoms.end());
      all.push_back(std::move(y));
    }
  }
  return {0, std::move(all)};
}

// Long division, which sets aside whatever the divisor's first monomial does not divide.
Size WholeTimes(const Size& a, const Size& b) {
  if (b == 0) return 0;
  const Monomial lead = AllMonomials(b).front();
  Size times =
      b.is_fixed() ? FloorDiv(a.constant() * (lead.factor < 0 ? -1 : 1), std::abs(lead.factor)) : 0;
  for (Size rest = a; !rest.is_fixed();) {
    const Monomial first = rest.monomials().front();
    Monomial share{first.factor / lead.factor};
    std::ranges::set_difference(first.atoms, lead.atoms, std::back_inserter(share.atoms), {},
                                kDigestOfAtom, kDigestOfAtom);
    const bool divides = first.factor % lead.factor == 0 &&
                         share.atoms.size() + lead.atoms.size() == first.atoms.size();
    if (divides) times += Size(0, {share});
    rest -= divides ? Size(0, {share}) * b : Size(0, {first});
  }
  return times;
}

std::optional<Size> ExactQuotient(const Size& a, const Size& b) {
  const Size times = WholeTimes(a, b);
  return times * b == a ? std::optional(times) : std::nullopt;
}

int64_t ContentOf(const Size& size) {
  int64_t content = std::abs(size.constant());
  for (const Monomial& monomial : size.monomials()) content = std::gcd(content, monomial.factor);
  return content;
}

Size CommonFactor(const Size& a, const Size& b) {
  if (!a.is_fixed() && IsAtMost(0, a) && ExactQuotient(b, a)) return a;
  return std::gcd(ContentOf(a), ContentOf(b));
}

Size FloorDiv(const Size& a, const Size& b) {
  if (a.is_fixed() && b.is_fixed())
    return FloorDiv(a.constant(), std::max<int64_t>(b.constant(), 1));
  if (b.high() < 1) return 0;
  const Size times = WholeTimes(a, b);
  return times + QuotientOfRest(a - times * b, b);
}

Size operator/(const Size& a, const Size& b) {
  if (b.is_fixed() && b.constant() < 0) return -a / -b;
  if (const std::optional<Size> exact = ExactQuotient(a, b)) return *exact;
  return FloorDiv(Max(a, 0), b) - FloorDiv(Max(-a, 0), b);
}

// Generators rely on its bounds, which cannot always be shown from its formula alone.
Size operator%(const Size& a, const Size& b) {
  const Size rest = a - a / b * b;
  if (rest.is_fixed() || !b.is_fixed() || b.constant() < 1) return rest;
  return Clamp(rest, a.low() < 0 ? 1 - b : 0, b - 1);
}

Size Min(const Size& a, const Size& b) { return Extreme(AtomKind::kMin, a, b); }
Size Max(const Size& a, const Size& b) { return Extreme(AtomKind::kMax, a, b); }

bool IsAtMost(const Size& a, const Size& b) {
  if (a.is_fixed() || b.is_fixed()) return a.high() <= b.low();
  return (b - a).low() >= 0;
}

bool operator<=(const Size& a, const Size& b) {
  if (IsAtMost(a, b)) return true;
  if ((a.is_fixed() && b.is_fixed()) || IsAtMost(b + 1, a)) return false;
  throw NotFixed("it needs to know whether {} is at most {}", a, b);
}

bool Sizes::is_fixed() const { return std::ranges::all_of(*this, &Size::is_fixed); }

Shape Sizes::fixed() const {
  Shape shape;
  std::ranges::transform(*this, std::back_inserter(shape), &Size::fixed);
  return shape;
}

Shape Sizes::high() const {
  Shape shape;
  std::ranges::transform(*this, std::back_inserter(shape), &Size::high);
  return shape;
}

Shape Sizes::At(const SymbolValues& values) const {
  Shape shape;
  for (const Size& extent : *this) shape.push_back(extent.At(values));
  return shape;
}

Size ElementCount(const std::vector<Size>& shape) {
  return std::accumulate(shape.begin(), shape.end(), Size(1), std::multiplies());
}

double Roughly(const Size& size) {
  return static_cast<double>(size.is_fixed() ? size.fixed() : std::max<int64_t>(size.usual(), 1));
}

std::string Print(const Size& size) {
  std::string text;
  for (const auto& [factor, atoms] : AllMonomials(size)) {
    std::vector<std::string> factors;
    if (std::abs(factor) != 1 || atoms.empty()) factors.push_back(std::to_string(std::abs(factor)));
    for (const auto& atom : atoms)
      factors.push_back(PrintAtom(*atom, factor == 1 && atoms.size() == 1));
    text += text.empty() ? (factor < 0 ? "-" : "") : (factor < 0 ? " - " : " + ");
    text += Join(factors, "*");
  }
  return text.empty() ? "0" : text;
}

void Encode(const Size& size, std::vector<int64_t>& words) {
  if (!size.is_fixed()) words.insert(words.end(), {kOpenMark, std::ssize(size.monomials())});
  for (const auto& [factor, atoms] : size.monomials()) {
    words.insert(words.end(), {factor, std::ssize(atoms)});
    for (const auto& atom : atoms) EncodeAtom(*atom, words);
  }
  words.push_back(size.constant());
}

Size DecodeSize(std::span<const int64_t>& words) {
  const auto take = [&] { return std::exchange(words, words.subspan(1)).front(); };
  const auto take_atom = [&] {
    const auto kind = static_cast<AtomKind>(take());
    if (kind == AtomKind::kSymbol)
      return Size(Symbol{static_cast<int>(take()), "size", take(), take(), take()});
    const Size a = DecodeSize(words);
    const Size b = DecodeSize(words);
    return kind == AtomKind::kQuotient ? FloorDiv(a, b) : Extreme(kind, a, b);
  };
  if (words.front() != kOpenMark) return take();
  take();
  Size sum;
  for (int64_t monomials = take(); monomials > 0; --monomials) {
    Size product = take();
    for (int64_t atoms = take(); atoms > 0; --atoms) product *= take_atom();
    sum += product;
  }
  return sum + take();
}

}  // namespace tiletune
