#include "kernels/map/encode.h"

#include <bit>
#include <map>

#include "common/error.h"
#include "common/overloaded.h"

namespace tiletune {
namespace {

using Words = std::vector<int64_t>;

Words Prepend(int64_t first, Words rest) {
  rest.insert(rest.begin(), first);
  return rest;
}

// In the order of Term::Kind.
Term::Kind KindOf(int64_t index, const Words& f) {
  const auto small = [&](size_t i) { return static_cast<int>(f.at(i)); };
  const auto rest = [&] { return Words(f.begin() + 1, f.end()); };
  switch (index) {
    case 0: return Position{small(0)};
    case 1: return Linear{f.at(0), rest()};
    case 2: return Quotient{f.at(0)};
    case 3: return Lookup{f.at(0), small(1), f.at(2) != 0};
    case 4: return Literal{{f.at(0), std::bit_cast<double>(f.at(1))}};
    case 5: return Read{small(0), rest()};
    case 6: return Guard{f.at(0)};
    case 7: return Call{static_cast<Function>(f.at(0))};
    case 8: return Reduction{static_cast<Function>(f.at(0))};
    default: ReportBug("unknown kind of term");
  }
}

}  // namespace

Words FieldsOf(const Term::Kind& kind) {
  return std::visit(
      Overloaded{
          [](const Position& p) { return Words{p.axis}; },
          [](const Linear& l) { return Prepend(l.constant, l.factors); },
          [](const Quotient& q) { return Words{q.divisor}; },
          [](const Lookup& l) { return Words{l.extent, l.status, l.is_check ? 1 : 0}; },
          [](const Literal& l) {
            return Words{l.number.whole, std::bit_cast<int64_t>(l.number.real)};
          },
          [](const Read& r) { return Prepend(r.tensor, r.shape); },
          [](const Guard& g) { return Words{g.extent}; },
          [](const Call& c) { return Words{static_cast<int64_t>(c.function)}; },
          [](const Reduction& r) { return Words{static_cast<int64_t>(r.function)}; },
      },
      kind);
}

// Lists, each after its length. A term names its arguments by their places among those before it.
std::string EncodeMap(const Map& map) {
  Words words;
  const auto put = [&](const Words& list) {
    words.push_back(std::ssize(list));
    words.insert(words.end(), list.begin(), list.end());
  };
  put(map.shape);
  put(map.unroll);
  std::map<Digest, int64_t> places;
  for (const Term& part : Subterms(map.term)) {
    Words args;
    for (const Term& arg : part.args()) args.push_back(places.at(arg.digest()));
    put({static_cast<int64_t>(part.kind().index()), static_cast<int64_t>(part.element()),
         part.bounds().low, part.bounds().high});
    put(FieldsOf(part.kind()));
    put(args);
    places.emplace(part.digest(), places.size());
  }
  return std::string(BytesOf(words));
}

Map DecodeMap(std::string_view bytes) {
  const Words words = FromBytes<int64_t>(bytes);
  size_t next = 0;
  const auto take = [&] {
    Words list(words.at(next++));
    for (int64_t& word : list) word = words.at(next++);
    return list;
  };
  const Shape shape = take();
  const Words unroll = take();
  Terms parts;
  while (next < words.size()) {
    const Words head = take();
    const Term::Kind kind = KindOf(head.at(0), take());
    Terms args;
    for (const int64_t place : take()) args.push_back(parts.at(place));
    parts.emplace_back(kind, static_cast<Element>(head.at(1)), args,
                       Bounds{head.at(2), head.at(3)});
  }
  return {shape, parts.back(), unroll};
}

}  // namespace tiletune
