#include "kernels/ops/conv/window.h"

#include <vector>

#include "common/error.h"
#include "common/text.h"

namespace tiletune {
namespace {

constexpr int64_t kMaxSize = 1 << 30;
constexpr double kMaxElements = 0x1p40;

// `count` of them, for which fewer stand if they repeat.
std::vector<int64_t> ParseSizes(const std::string& key, const std::string& text, size_t count,
                                int64_t least) {
  const std::vector<std::string> pieces = Split(text, 'x');
  std::vector<int64_t> sizes;
  for (size_t i = 0; i < count; ++i) {
    sizes.push_back(ParseInteger(pieces[i % pieces.size()]).value_or(-1));
    if (count % pieces.size() == 0 && sizes.back() >= least && sizes.back() <= kMaxSize) continue;
    throw InputError("cannot use {}={}; give a whole number from {} to {}{}", key, text, least,
                     kMaxSize,
                     count == 1   ? ""
                     : count == 2 ? ", or HEIGHTxWIDTH"
                                  : ", HEIGHTxWIDTH, or TOPxLEFTxBOTTOMxRIGHT");
  }
  return sizes;
}

double Product(std::initializer_list<int64_t> factors) {
  double product = 1;
  for (const int64_t factor : factors) product *= static_cast<double>(factor);
  return product;
}

}  // namespace

Window ParseWindow(const Keys& keys) {
  Window w;
  const auto set = [&](const char* key, int64_t least, std::initializer_list<int64_t*> fields) {
    if (!keys.contains(key)) return;
    const std::vector<int64_t> sizes = ParseSizes(key, keys.at(key), fields.size(), least);
    for (size_t i = 0; int64_t* field : fields) *field = sizes[i++];
  };
  set("h", 1, {&w.down.extent});
  set("w", 1, {&w.across.extent});
  set("c", 1, {&w.channels});
  set("images", 1, {&w.images});
  set("kernel", 1, {&w.down.taps, &w.across.taps});
  set("stride", 1, {&w.down.stride, &w.across.stride});
  set("dilation", 1, {&w.down.dilation, &w.across.dilation});
  set("pad", 0, {&w.down.before, &w.across.before, &w.down.after, &w.across.after});
  return w;
}

void CheckWindow(const Window& w) {
  for (const WindowAxis& axis : {w.down, w.across}) {
    if (axis.Stops() > 0) continue;
    throw InputError("a kernel that spans {} does not fit in {}; pad it, or use a smaller one",
                     axis.Reach(), axis.before + axis.extent + axis.after);
  }
  if (Product({w.images, w.down.extent, w.across.extent, w.channels}) > kMaxElements ||
      Product({w.images, w.down.Stops(), w.across.Stops(), w.down.taps, w.across.taps,
               w.channels}) > kMaxElements) {
    throw InputError("the convolution is beyond any device's memory; use a smaller shape");
  }
}

int64_t RowsOf(const Window& w) {
  if (w.images > 1) return w.images;
  // A tile that lay wholly in the padding would have no image.
  return std::max(w.down.before, w.down.after) >= w.down.Reach() ? 1 : w.down.Stops();
}

Interval NarrowToRows(Window& w, Interval rows) {
  if (w.images > 1) {
    const int64_t image = w.Elements() / w.images;
    w.images = rows.size();
    return rows * image;
  }
  const int64_t first = w.down.At<int64_t>(rows.begin, 0);
  const int64_t end = w.down.At<int64_t>(rows.end - 1, w.down.taps - 1) + 1;
  const Interval lines{std::max<int64_t>(first, 0), std::min(end, w.down.extent)};
  w.down.extent = lines.size();
  w.down.before = lines.begin - first;
  w.down.after = end - lines.end;
  return lines * (w.across.extent * w.channels);
}

OpenWindow Opened(const Window& w, const Sizes& sizes) {
  const Sizes own = w.List();
  return w.With<Size>(sizes.empty() ? std::span(own) : std::span(sizes).last(own.size()));
}

Window Nearest(const Window& window, const Shape& sizes) {
  Window w = window.With(std::span(sizes).last(window.List().size()));
  w.images = std::max<int64_t>(w.images, 1);
  for (WindowAxis* axis : {&w.down, &w.across})
    axis->extent = std::max<int64_t>(axis->extent - std::min<int64_t>(axis->Slack(), 0), 1);
  return w;
}

std::string Spell(const Window& w, std::optional<int64_t> n) {
  const WindowAxis& y = w.down;
  const WindowAxis& x = w.across;
  std::string text = fmt::format("h={},w={},c={}{},kernel={}x{}", y.extent, x.extent, w.channels,
                                 n ? fmt::format(",n={}", *n) : "", y.taps, x.taps);
  const auto add = [&](const char* key, int64_t down, int64_t across, int64_t usual) {
    if (down != across) text += fmt::format(",{}={}x{}", key, down, across);
    if (down == across && down != usual) text += fmt::format(",{}={}", key, down);
  };
  add("stride", y.stride, x.stride, 1);
  add("dilation", y.dilation, x.dilation, 1);
  if (y.before == y.after && x.before == x.after) {
    add("pad", y.before, x.before, 0);
  } else {
    text += fmt::format(",pad={}x{}x{}x{}", y.before, x.before, y.after, x.after);
  }
  if (w.images != 1) text += fmt::format(",images={}", w.images);
  return text;
}

}  // namespace tiletune
