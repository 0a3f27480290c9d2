// How long the commands take on a log of a million made-up trials, from start to exit.

#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "common/clock.h"
#include "common/files.h"
#include "common/text.h"
#include "tests/support/made_up_log.h"

namespace tiletune {
namespace {

namespace fs = std::filesystem;

constexpr int kWorkloads = 500;
constexpr int kDevices = 4;
constexpr int kTrials = 500;

// In memory, as a million commits to a file take many minutes.
void MakeLog(const std::string& path) {
  Log log = Log::InMemory();
  for (int m = 1; m <= kWorkloads; ++m) {
    fmt::print(stderr, "\rmaking the log: {} of {} workloads", m, kWorkloads);
    for (int device = 1; device <= kDevices; ++device) {
      const Task task = MadeUpTask(fmt::format("packed_dense:m={},n=768,k=768", m),
                                   MadeUpBoard(fmt::format("board-{}", device), device * 700'000));
      LogMadeUpSearch(log, task, {kTrials, 5.0 * device, 0.01, 1, "a stray write"});
    }
  }
  fmt::print(stderr, "\n");
  fs::remove(path);
  log.database().Number("VACUUM INTO ?", {path});
  Log::ForWriting(path);
}

void Time(const std::string& arguments, int runs) {
  std::vector<std::string> words = Split("tiletune " + arguments, ' ');
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
  std::vector<double> seconds;
  rusage usage{};
  for (int run = 0; run < runs; ++run) {
    std::fflush(stdout);
    const Stopwatch stopwatch;
    if (fork() == 0) {
      if (std::freopen("output", "w", stdout) != nullptr)
        execv(SiblingProgram("tiletune").c_str(), argv.data());
      _exit(1);
    }
    int status = 0;
    wait3(&status, 0, &usage);
    Require(status == 0, "a command failed");
    seconds.push_back(stopwatch.Seconds());
  }
  fmt::print("| `{}` | {} | {} MB |\n", arguments, FormatSeconds(Summarize(seconds).seconds),
             usage.ru_maxrss >> 10);
}

void TimeAll(bool with_upkeep) {
  fmt::print("A log of {}\n", FormatBytes(static_cast<double>(fs::file_size("tiletune.db"))));
  Time("--version", 21);
  Time("best packed_dense:m=128,n=768,k=768", 21);
  Time("best packed_dense:m=501,n=768,k=768 --nearest", 21);
  Time("best", 21);
  Time("report", 3);
  if (!with_upkeep) return;
  Time("db check", 1);
  Time("db merge tiletune.db --db copy.db", 1);
  Time("db prune --keep 20 --db copy.db", 1);
  fs::remove("copy.db");
  Time("db export -o lines", 1);
  Time("db import lines --db copy.db", 1);
  fs::remove("copy.db");
  fs::remove("lines");
}

}  // namespace
}  // namespace tiletune

int main(int argc, char** argv) {
  namespace fs = std::filesystem;
  const fs::path folder = tiletune::SiblingProgram("../bench/log");
  fs::create_directories(folder);
  fs::current_path(folder);
  unsetenv("TILETUNE_DB");
  // In a process of its own, whose memory the commands would otherwise seem to inherit.
  if (!fs::exists("tiletune.db") && fork() == 0) {
    tiletune::MakeLog("partial.db");
    fs::rename("partial.db", "tiletune.db");
    return 0;
  }
  wait(nullptr);
  tiletune::TimeAll(argc > 1 && std::string_view(argv[1]) == "--upkeep");
}
