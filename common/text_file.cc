#include "common/text_file.h"

#include <iconv.h>

#include <algorithm>
#include <fstream>

#include "common/error.h"
#include "common/text.h"

namespace tiletune {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kUtf8Mark = "\xef\xbb\xbf";

struct Decoded {
  // Up to the first bytes that are not in the encoding.
  std::string text;
  bool is_whole;
};

Decoded ToUtf8(std::string bytes, const char* encoding) {
  auto* const converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1)
    throw JobError("this system cannot read {}", encoding);
  std::string text(2 * bytes.size(), '\0');
  char* in = bytes.data();
  char* out = text.data();
  size_t in_left = bytes.size();
  size_t out_left = text.size();
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  text.resize(text.size() - out_left);
  return {std::move(text), in_left == 0};
}

// What the byte-order mark names.
const char* EncodingOf(std::string_view bytes) {
  if (bytes.starts_with("\xff\xfe\0\0"sv) || bytes.starts_with("\0\0\xfe\xff"sv)) return "UTF-32";
  return bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff") ? "UTF-16" : "UTF-8";
}

std::string WithPlainLines(std::string_view text) {
  if (text.starts_with(kUtf8Mark)) text.remove_prefix(kUtf8Mark.size());
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text.substr(i, 2) != "\r\n") plain += text[i] == '\r' ? '\n' : text[i];
  }
  return plain;
}

std::string Decode(std::string_view bytes, std::string_view source, int64_t first_line) {
  const auto [decoded, is_whole] = ToUtf8(std::string(bytes), EncodingOf(bytes));
  const size_t end = decoded.find('\0');
  std::string text = WithPlainLines(std::string_view(decoded).substr(0, end));
  if (is_whole && end == std::string::npos) return text;
  throw InputError("'{}', line {}: this is not {} text{}; save the file as UTF-8", source,
                   first_line + std::ranges::count(text, '\n'), EncodingOf(bytes),
                   end == std::string::npos
                       ? ""
                       : ", as it has a zero byte, like UTF-16 with no byte-order mark");
}

// Whole lines, which can be decoded apart from the rest.
std::string ReadPiece(std::istream& file) {
  std::string piece(1 << 20, '\0');
  piece.resize(file.read(piece.data(), std::ssize(piece)).gcount());
  for (std::string line; std::getline(file, line);) {
    piece += file.eof() ? line : line + '\n';
    if (EncodingOf(piece) == "UTF-8"sv) break;
  }
  return piece;
}

}  // namespace

bool IsUtf8(std::string_view bytes) { return ToUtf8(std::string(bytes), "UTF-8").is_whole; }

std::string DecodeText(std::string_view bytes, std::string_view source) {
  return Decode(bytes, source, 1);
}

// UTF-16 and UTF-32 have zero bytes, and cannot be cut into parts until they are decoded.
std::string DecodePartsOfText(std::string_view bytes, std::string_view source) {
  return bytes.find('\0') == std::string_view::npos ? WithPlainLines(bytes)
                                                    : DecodeText(bytes, source);
}

void ExpectUtf8(std::string_view part) {
  if (!IsUtf8(part)) throw InputError("this is not UTF-8 text; save the file as UTF-8");
}

void ForEachLine(const std::string& path,
                 const std::function<void(int64_t number, std::string_view line)>& visit) {
  std::ifstream file(path, std::ios::binary);
  for (int64_t number = 1; file.good();) {
    const std::string text = Decode(ReadPiece(file), path, number);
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
