// tiletune-worker: the sandboxed process in which an agent runs candidates.

#include <exception>
#include <span>

#include "agent/worker/cpu_backend.h"
#include "agent/worker/gpu_backend.h"
#include "agent/worker/hello.h"
#include "agent/worker/last_words.h"
#include "agent/worker/runner.h"
#include "agent/worker/sandbox.h"
#include "common/text.h"

namespace tiletune {
namespace {

constexpr std::string_view kUsage =
    "Usage: tiletune-worker MEMORY_BYTES|--gpu\n"
    "Runs kernels for tiletune-agent, which starts it. Keep the two in one folder.\n"
    "Example: tiletune-worker --version, to see that it runs on this device\n";

// With no cap on its memory, the worker is for the GPUs.
void Serve(std::optional<uint64_t> memory_bytes) {
  const bool for_gpu = !memory_bytes;
  Channel channel = Channel::ToParent();
  for_gpu ? LeaveNoFiles() : EnterSandbox(*memory_bytes);
  DaemonLink link(std::move(channel), for_gpu ? DescribeGpus() : DescribeCpu());
  InstallLastWords(link, for_gpu);
  const std::unique_ptr<Backend> backend =
      for_gpu ? MakeGpuBackend() : MakeCpuBackend([&] { link.Heartbeat(); });
  Runner(link, *backend).Serve();
}

int Main(std::span<char*> arguments) {
  const std::string_view argument = arguments.size() == 2 ? arguments[1] : "";
  if (argument == "--version") {
    fmt::print("tiletune-worker {}\n", TILETUNE_VERSION);
  } else if (argument == "--help" || argument == "-h") {
    fmt::print("{}", kUsage);
  } else if (argument == "--gpu") {
    Serve(std::nullopt);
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
