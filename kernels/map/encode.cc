#include "kernels/map/encode.h"

#include <bit>
#include <map>

#include "common/error.h"
#include "common/overloaded.h"

namespace tiletune {
namespace {

using Words = std::vector<int64_t>;

// The first words are plain numbers, and the sizes follow.
Words Joined(Words words, const Sizes& sizes) {
  for (const Size& size : sizes) Encode(size, words);
  return words;
}

Sizes DecodeSizes(std::span<const int64_t> words) {
  Sizes sizes;
  while (!words.empty()) sizes.push_back(DecodeSize(words));
  return sizes;
}

// In the order of Term::Kind.
Term::Kind KindOf(int64_t index, const Words& f) {
  const auto small = [&](size_t i) { return static_cast<int>(f.at(i)); };
  const auto sizes = [&](size_t first) { return DecodeSizes(std::span(f).subspan(first)); };
  switch (index) {
    case 0: return Position{small(0)};
    case 1: {
      const Sizes all = sizes(0);
      return Linear{all.at(0), {all.begin() + 1, all.end()}};
    }
    case 2: return Quotient{sizes(0).at(0)};
    case 3: return Lookup{sizes(2).at(0), small(0), f.at(1) != 0};
    case 4: return Literal{{f.at(0), std::bit_cast<double>(f.at(1))}};
    case 5: return Read{small(0), sizes(1)};
    case 6: return Guard{sizes(0).at(0)};
    case 7: return Call{static_cast<Function>(f.at(0))};
    case 8: return Reduction{static_cast<Function>(f.at(0))};
    default: ReportBug("unknown kind of term");
  }
}

}  // namespace

Words FieldsOf(const Term::Kind& kind) {
  const Words numbers =
      std::visit(Overloaded{
                     [](const Position& p) { return Words{p.axis}; },
                     [](const Linear&) { return Words(); },
                     [](const Quotient&) { return Words(); },
                     [](const Lookup& l) { return Words{l.status, l.is_check ? 1 : 0}; },
                     [](const Literal& l) {
                       return Words{l.number.whole, std::bit_cast<int64_t>(l.number.real)};
                     },
                     [](const Read& r) { return Words{r.tensor}; },
                     [](const Guard&) { return Words(); },
                     [](const Call& c) { return Words{static_cast<int64_t>(c.function)}; },
                     [](const Reduction& r) { return Words{static_cast<int64_t>(r.function)}; },
                 },
                 kind);
  return Joined(numbers, SizesIn(kind));
}

// Lists, each after its length. A term names its arguments by their places among those before it.
std::string EncodeMap(const Map& map) {
  Words words;
  const auto put = [&](const Words& list) {
    words.push_back(std::ssize(list));
    words.insert(words.end(), list.begin(), list.end());
  };
  for (const Sizes& sizes : {map.shape, map.strides, {map.start}}) put(Joined({}, sizes));
  put(map.unroll);
  std::map<Digest, int64_t> places;
  for (const Term& part : Subterms(map.term)) {
    Words args;
    for (const Term& arg : part.args()) args.push_back(places.at(arg.digest()));
    put(Joined({static_cast<int64_t>(part.kind().index()), static_cast<int64_t>(part.element())},
               {part.bounds().low, part.bounds().high}));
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
  const Sizes shape = DecodeSizes(take());
  const Sizes strides = DecodeSizes(take());
  const Size start = DecodeSizes(take()).at(0);
  const Words unroll = take();
  Terms parts;
  while (next < words.size()) {
    const Words head = take();
    const Term::Kind kind = KindOf(head.at(0), take());
    Terms args;
    for (const int64_t place : take()) args.push_back(parts.at(place));
    const Sizes bounds = DecodeSizes(std::span(head).subspan(2));
    parts.emplace_back(kind, static_cast<Element>(head.at(1)), args,
                       Bounds{bounds.at(0), bounds.at(1)});
  }
  return {shape, parts.back(), unroll, strides, start};
}

}  // namespace tiletune
