#include "common/text_file.h"

#include <iconv.h>

#include <optional>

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

}  // namespace

std::string DecodeText(std::string_view bytes) {
  const std::string original(bytes);
  const bool is_utf16 = bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff");
  std::optional<std::string> decoded = ToUtf8(original, is_utf16 ? "UTF-16" : "UTF-8");
  if (!decoded) decoded = ToUtf8(original, "WINDOWS-1252");
  const std::string text = decoded.value_or(original);

  std::string clean;
  for (size_t i = text.starts_with("\xef\xbb\xbf") ? 3 : 0; i < text.size(); ++i) {
    if (text[i] == '\r' && text[i + 1] == '\n') continue;
    clean += text[i] == '\r' ? '\n' : text[i];
  }
  return clean;
}

}  // namespace tiletune
