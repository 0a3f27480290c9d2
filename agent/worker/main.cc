// tiletune-worker: the sandboxed process in which an agent runs candidates.

#include <exception>
#include <span>

#include "agent/worker/last_words.h"
#include "agent/worker/runner.h"
#include "agent/worker/sandbox.h"
#include "common/error.h"
#include "common/text.h"

namespace tiletune {
namespace {

constexpr std::string_view kUsage =
    "Usage: tiletune-worker MEMORY_BYTES\n"
    "Runs kernels for tiletune-agent, which starts it. Keep the two in one folder.\n";

void Serve(uint64_t memory_bytes) {
  Channel channel = Channel::ToParent();
  EnterSandbox(memory_bytes);
  DaemonLink link(std::move(channel));
  InstallLastWords(link);
  Runner runner(link);
  while (const std::optional<Job> job = link.NextJob()) {
    try {
      link.SendReport(runner.Run(*job));
    } catch (const std::bad_alloc&) {
      link.SendReport(FailedReport({Fault::kDeviceError, "the worker ran out of memory"}));
    } catch (const Error& error) {
      link.SendReport(FailedReport({Fault::kDeviceError, error.what()}));
    }
  }
}

int Main(std::span<char*> arguments) {
  const std::string_view argument = arguments.size() == 2 ? arguments[1] : "";
  if (argument == "--version") {
    fmt::print("tiletune-worker {}\n", TILETUNE_VERSION);
  } else if (argument == "--help" || argument == "-h") {
    fmt::print("{}", kUsage);
  } else if (const std::optional<int64_t> memory_bytes = ParseInteger(argument)) {
    Serve(*memory_bytes);
  } else {
    fmt::print(stderr, "{}", kUsage);
    return 2;
  }
  return 0;
}

}  // namespace
}  // namespace tiletune

int main(int argc, char** argv) try {
  return tiletune::Main({argv, static_cast<size_t>(argc)});
} catch (const std::exception& error) {
  std::fprintf(stderr, "tiletune-worker: %s\n", error.what());
  return 1;
}
