#include "common/text.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <cstdlib>

#include "common/error.h"

namespace tiletune {
namespace {

bool IsSpace(char c) { return std::isspace(static_cast<unsigned char>(c)) != 0; }

std::string FormatScaled(double value, double step, std::initializer_list<std::string_view> units) {
  const auto* unit = units.begin();
  for (; value >= 999.5 && unit + 1 != units.end(); ++unit) value /= step;
  const int decimals = (value < 99.95 ? 1 : 0) + (value < 9.995 ? 1 : 0);
  return fmt::format("{:.{}f} {}", value, decimals, *unit);
}

}  // namespace

std::string_view Trim(std::string_view text) {
  while (!text.empty() && IsSpace(text.front())) text.remove_prefix(1);
  while (!text.empty() && IsSpace(text.back())) text.remove_suffix(1);
  return text;
}

std::string Lowercase(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

std::string Normalize(std::string_view text) {
  std::string normal = Lowercase(text);
  std::erase_if(normal, IsSpace);
  return normal;
}

std::vector<std::string> Split(std::string_view text, char separator) {
  std::vector<std::string> pieces;
  while (true) {
    const size_t end = text.find(separator);
    pieces.emplace_back(text.substr(0, end));
    if (end == std::string_view::npos) return pieces;
    text.remove_prefix(end + 1);
  }
}

std::string Join(std::span<const std::string> pieces, std::string_view separator) {
  return fmt::to_string(fmt::join(pieces, separator));
}

std::string ListWords(std::span<const std::string> words, std::string_view conjunction) {
  if (words.size() < 2) return Join(words, "");
  return fmt::format("{} {} {}", Join(words.first(words.size() - 1), ", "), conjunction,
                     words.back());
}

std::optional<int64_t> ParseInteger(std::string_view text, int base) {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::optional<double> ParseReal(std::string_view text) {
  // Not from_chars, whose floating-point form Android's C++ library lacks.
  const std::string terminated(text);
  char* end = nullptr;
  const double value = std::strtod(terminated.c_str(), &end);
  if (text.empty() || *end != '\0' || !std::isfinite(value)) return std::nullopt;
  return value;
}

std::vector<KeyValue> ParseKeyValues(std::string_view text, std::string_view subject) {
  std::vector<KeyValue> pairs;
  for (const std::string& piece : Split(text, ',')) {
    if (piece.empty()) continue;
    const size_t equals = piece.find('=');
    if (equals == std::string::npos || equals == 0 || equals + 1 == piece.size()) {
      throw InputError("cannot read '{}' in {}; write key=value, with no comma inside a value",
                       piece, subject);
    }
    KeyValue pair{piece.substr(0, equals), piece.substr(equals + 1)};
    if (std::ranges::find(pairs, pair.key, &KeyValue::key) != pairs.end()) {
      throw InputError("'{}' is given twice in {}; keep one", pair.key, subject);
    }
    pairs.push_back(std::move(pair));
  }
  return pairs;
}

std::string FormatSeconds(double seconds) {
  return FormatScaled(seconds * 1e9, 1000, {"ns", "us", "ms", "s"});
}

std::string FormatBytes(double bytes) {
  return FormatScaled(bytes, 1024, {"B", "KiB", "MiB", "GiB", "TiB", "PiB"});
}

std::string FormatGflops(double gflops) {
  return gflops < 100 ? fmt::format("{:#.3g}", gflops) : fmt::format("{:.0f}", gflops);
}

std::string Abridge(const std::string& text, size_t max_letters) {
  std::vector<size_t> starts;
  for (size_t i = 0; i < text.size(); ++i) {
    if ((static_cast<unsigned char>(text[i]) & 0xc0) != 0x80) starts.push_back(i);
  }
  if (starts.size() <= max_letters) return text;
  const size_t head = max_letters / 3;
  return text.substr(0, starts[head]) + "…" +
         text.substr(starts[starts.size() - (max_letters - head - 1)]);
}

std::string Printable(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
  return text;
}

std::string AsIdentifier(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return text;
}

std::string ShellQuote(const std::string& word) {
  const auto is_plain = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
           std::string_view("_-+=:,./@").find(c) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  return "'" + Join(Split(word, '\''), R"('\'')") + "'";
}

std::string Count(int64_t number, std::string_view noun) {
  return fmt::format("{} {}{}", number, noun, number == 1 ? "" : "s");
}

}  // namespace tiletune
