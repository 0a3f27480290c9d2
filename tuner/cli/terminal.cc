#include "tuner/cli/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <vector>
#include "common/text.h"

namespace tiletune::cli {
namespace {

struct Shown {
  const LiveLine* owner;
  std::string text;
};

std::recursive_mutex mutex;
int depth = 0;
std::vector<Shown> lines;

size_t TerminalWidth() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 1 ? size.ws_col : 80;
}

}  // namespace

bool IsTerminal() {
  const char* kind = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

Printing::Printing() : lock_(mutex) {
  if (depth++ > 0) return;
  for (size_t i = 0; i < lines.size(); ++i)
    std::fputs(i == 0 ? "\r\x1b[K" : "\x1b[A\x1b[K", stderr);
}

Printing::~Printing() {
  if (--depth > 0) return;
  std::fflush(stdout);
  std::string text;
  for (const Shown& line : lines) {
    text += (text.empty() ? "\r\x1b[K" : "\n") + line.text.substr(0, TerminalWidth() - 1);
  }
  std::fputs(text.c_str(), stderr);
}

void LiveLine::Set(const std::string& text) {
  const Printing printing;
  const auto own = std::ranges::find(lines, this, &Shown::owner);
  (own == lines.end() ? lines.emplace_back(Shown{this}) : *own).text = Printable(text);
  std::erase_if(lines, [](const Shown& line) { return line.text.empty(); });
}

}  // namespace tiletune::cli
