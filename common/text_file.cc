#include "common/text_file.h"

#include <iconv.h>

#include <algorithm>
#include <fstream>
#include <optional>

#include "common/error.h"
#include "common/text.h"

namespace tiletune {
namespace {

std::optional<std::string> ToUtf8(std::string bytes, const char* encoding) {
  auto* const converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1) return std::nullopt;
  std::string text(3 * bytes.size(), '\0');
  char* in = bytes.data();
  char* out = text.data();
  size_t in_left = bytes.size();
  size_t out_left = text.size();
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  if (in_left > 0) return std::nullopt;
  text.resize(text.size() - out_left);
  return text;
}

bool IsUtf16(std::string_view bytes) {
  return bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff");
}

// Whole lines, which can be decoded apart from the rest.
std::string ReadPiece(std::istream& file) {
  std::string piece(1 << 20, '\0');
  piece.resize(file.read(piece.data(), std::ssize(piece)).gcount());
  for (std::string line; std::getline(file, line);) {
    piece += file.eof() ? line : line + '\n';
    if (!IsUtf16(piece)) break;
  }
  return piece;
}

}  // namespace

bool IsUtf8(std::string_view bytes) { return ToUtf8(std::string(bytes), "UTF-8").has_value(); }

std::string DecodeText(std::string_view bytes) {
  const std::string original(bytes);
  std::optional<std::string> decoded = ToUtf8(original, IsUtf16(bytes) ? "UTF-16" : "UTF-8");
  if (!decoded) decoded = ToUtf8(original, "WINDOWS-1252");
  const std::string text = decoded.value_or(original);

  std::string clean;
  for (size_t i = text.starts_with("\xef\xbb\xbf") ? 3 : 0; i < text.size(); ++i) {
    if (text[i] == '\r' && text[i + 1] == '\n') continue;
    clean += text[i] == '\r' ? '\n' : text[i];
  }
  return clean;
}

void ForEachLine(const std::string& path,
                 const std::function<void(int64_t number, std::string_view line)>& visit) {
  std::ifstream file(path, std::ios::binary);
  for (int64_t number = 1; file.good();) {
    const std::string text = DecodeText(ReadPiece(file));
    for (size_t at = 0, end = 0; at < text.size(); at = end + 1, ++number) {
      end = std::min(text.find('\n', at), text.size());
      const std::string_view line = Trim(std::string_view(text).substr(at, end - at));
      if (!line.empty()) visit(number, line);
    }
  }
  if (!file.eof())
    throw InputError("cannot read '{}' ({}); check the path", path, LastSystemError());
}

}  // namespace tiletune
