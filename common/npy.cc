#include "common/npy.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "common/arithmetic.h"
#include "common/error.h"
#include "common/text.h"

namespace tiletune {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";

// The text between `key` + `open` and the next `close`.
std::optional<std::string> Field(const std::string& header, std::string_view key,
                                 std::string_view open, char close) {
  const std::string start = fmt::format("'{}':{}", key, open);
  const size_t found = header.find(start);
  if (found == std::string::npos) return std::nullopt;
  const size_t begin = found + start.size();
  const size_t end = header.find(close, begin);
  if (end == std::string::npos) return std::nullopt;
  return header.substr(begin, end - begin);
}

std::optional<Shape> ParseShape(std::string_view text) {
  Shape shape;
  int64_t bytes = sizeof(double);
  for (std::string piece : Split(text, ',')) {
    if (piece.empty()) continue;
    if (piece.ends_with('l')) piece.pop_back();  // Python 2's long integers.
    const std::optional<int64_t> extent = ParseInteger(piece);
    if (!extent || *extent < 0 || __builtin_mul_overflow(bytes, *extent, &bytes)) return {};
    shape.push_back(*extent);
  }
  return shape;
}

// Such as "float64" for "<f8".
std::string TypeName(std::string_view descr) {
  const std::optional<int64_t> bytes = descr.size() > 2 ? ParseInteger(descr.substr(2)) : 0;
  if (bytes > 0 && bytes <= 16) {
    if (descr[1] == 'b') return "bool";
    if (descr[1] == 'f') return fmt::format("float{}", *bytes * 8);
    if (descr[1] == 'i') return fmt::format("int{}", *bytes * 8);
    if (descr[1] == 'u') return fmt::format("uint{}", *bytes * 8);
  }
  return fmt::format("'{}'", descr);
}

std::string FromFortranOrder(const Tensor& tensor) {
  const size_t width = TraitsOf(tensor.element).bytes;
  std::string reordered(tensor.bytes.size(), 0);
  for (size_t from = 0; from < tensor.size(); ++from) {
    size_t rest = from;
    size_t to = 0;
    for (const int64_t extent : tensor.shape) {
      to = to * extent + rest % extent;
      rest /= extent;
    }
    tensor.bytes.copy(&reordered[to * width], width, from * width);
  }
  return reordered;
}

}  // namespace

Tensor ParseNpy(std::string_view bytes, std::optional<Element> wanted, std::string_view file_name) {
  const auto damaged = [&](std::string_view how) {
    return InputError("'{}' {}; write it with numpy.save", file_name, how);
  };
  if (!bytes.starts_with(kMagic) || bytes.size() < 12) throw damaged("is not a .npy file");
  const size_t length_bytes = bytes[kMagic.size()] == 1 ? 2 : 4;
  uint32_t header_size = 0;
  std::memcpy(&header_size, &bytes[8], length_bytes);
  bytes.remove_prefix(8 + length_bytes);
  if (header_size > bytes.size()) throw damaged("is cut short");
  std::string header = Normalize(bytes.substr(0, header_size));
  std::ranges::replace(header, '"', '\'');
  bytes.remove_prefix(header_size);

  const std::optional<std::string> descr = Field(header, "descr", "'", '\'');
  const std::optional<std::string> extents = Field(header, "shape", "(", ')');
  const std::optional<Shape> shape = extents ? ParseShape(*extents) : std::nullopt;
  if (!descr || !shape) throw damaged("does not hold a plain array");
  const Element element = wanted.value_or(FindElement(TypeName(*descr)).value_or(Element::kF32));
  const ElementTraits& traits = TraitsOf(element);
  if (TypeName(*descr) != traits.name) {
    // A bare cast would cut off fractions, or wrap round.
    const std::string_view first = !traits.is_integer || traits.bytes > 1 ? ""
                                   : TypeName(*descr).starts_with("float")
                                       ? "quantise them, and "
                                       : "shift them into its range if need be, and ";
    throw InputError("'{0}' holds {1} values, not {2}; {3}save array.astype(numpy.{2})", file_name,
                     TypeName(*descr), traits.name, first);
  }
  const size_t size = ElementCount(*shape) * traits.bytes;
  if (bytes.size() < size) throw damaged("is cut short");

  Tensor tensor{element, *shape, std::string(bytes.substr(0, size))};
  if (descr->starts_with('>')) {
    for (auto at = tensor.bytes.begin(); at != tensor.bytes.end(); at += traits.bytes)
      std::reverse(at, at + traits.bytes);
  }
  if (header.find("'fortran_order':true") != std::string::npos)
    tensor.bytes = FromFortranOrder(tensor);
  return tensor;
}

std::string FormatNpy(const Tensor& tensor) {
  constexpr int64_t kPreambleBytes = 10;
  const ElementTraits& traits = TraitsOf(tensor.element);
  std::string header =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': {}, }}",
                  traits.bytes == 1 ? '|' : '<', traits.npy_code, FormatShape(tensor.shape));
  header.resize(RoundUp(kPreambleBytes + std::ssize(header) + 1, 64) - kPreambleBytes, ' ');
  header.back() = '\n';
  std::string file(kMagic);
  file += {1, 0, static_cast<char>(header.size() & 0xff), static_cast<char>(header.size() >> 8)};
  return file.append(header).append(tensor.bytes);
}

std::string FormatShape(const Shape& shape) {
  return fmt::format("({}{})", fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
}

}  // namespace tiletune
