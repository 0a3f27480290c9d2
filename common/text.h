#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tiletune {

std::string_view Trim(std::string_view text);
std::string Lowercase(std::string_view text);

// Lower case with no white space, the form in which workloads and configs are parsed.
std::string Normalize(std::string_view text);

// Keeps empty pieces, so "" gives one piece.
std::vector<std::string> Split(std::string_view text, char separator);
std::string Join(std::span<const std::string> pieces, std::string_view separator);

// "a, b or c".
std::string ListWords(std::span<const std::string> words, std::string_view conjunction);

// Empty unless the whole text is one number that fits.
std::optional<int64_t> ParseInteger(std::string_view text, int base = 10);
std::optional<double> ParseReal(std::string_view text);

struct KeyValue {
  std::string key;
  std::string value;
};

// Reads "a=1,b=2". Throws InputError, naming `subject`, on a missing value or a repeated key.
std::vector<KeyValue> ParseKeyValues(std::string_view text, std::string_view subject);

// Three significant digits and a unit: "1.25 ms", "3.00 GiB".
std::string FormatSeconds(double seconds);
std::string FormatBytes(double bytes);

// Three significant digits, so that a slow kernel never reads as 0.
std::string FormatGflops(double gflops);

// With its middle left out if it has more letters than that, which are UTF-8.
std::string Abridge(const std::string& text, size_t max_letters);

// With ? for each control character. Labels and names come from elsewhere, and must not steer a
// terminal.
std::string Printable(std::string text);

// With _ for all but letters and digits.
std::string AsIdentifier(std::string text);

// One word to a POSIX shell, whatever it holds.
std::string ShellQuote(const std::string& word);

// "1 trial", "2 trials".
std::string Count(int64_t number, std::string_view noun);

}  // namespace tiletune
