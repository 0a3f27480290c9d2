// tiletune-agent: serves this machine's processor and GPUs to tuners.

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>

#include "agent/daemon/device_files.h"
#include "agent/daemon/serve.h"
#include "common/error.h"
#include "common/files.h"
#include "common/text_file.h"

namespace tiletune {
namespace {

struct Options {
  ServiceOptions service;
  std::string listen;
  std::string state;
  uint64_t memory_mb = MemoryBytes() * 3 / 4 >> 20;
  uint64_t cache_mb = std::min<uint64_t>(MemoryBytes() / 8 >> 20, 2048);
  uint64_t upload_mb = 0;
  bool insecure = false;
  bool for_parent = false;
  bool on_stdio = false;
  bool on_loopback = false;
};

void AddOptions(CLI::App& app, Options& options) {
  app.set_version_flag("--version", "tiletune-agent " TILETUNE_VERSION);
  app.footer("Example: tiletune-agent --listen 0.0.0.0:7070 --state state");
  app.add_option("--listen", options.listen, "Where to listen; port 0 picks a free one")
      ->type_name("HOST:PORT");
  app.add_option("--state", options.state, "Folder for the key, the token and agent.json")
      ->type_name("DIR");
  app.add_option("--label", options.service.label, "This device's name (default: its model name)");
  app.add_flag("--insecure", options.insecure,
               "No TLS and no token: anyone who can connect can run code here");
  app.add_option("--memory-mb", options.memory_mb, "The worker's memory cap")
      ->capture_default_str()
      ->check(CLI::Range(64, 1 << 30));
  app.add_option("--cache-mb", options.cache_mb, "Memory for references and uploaded inputs")
      ->capture_default_str()
      ->check(CLI::Range(1, 1 << 30));
  app.add_option("--worker", options.service.worker_command,
                 "The command that starts a worker, such as: qemu-aarch64 PATH/tiletune-worker")
      ->type_name("WORD");
  app.add_option("--gpu-worker", options.service.gpu_worker_command, "The same, for the GPUs")
      ->type_name("WORD");
  app.add_option("--lease-seconds", options.service.lease_seconds,
                 "How long a silent tuner keeps the device")
      ->capture_default_str()
      ->check(CLI::Range(0.5, 3600.0));
  app.add_option("--root", options.service.root, "The folder that holds proc and sys")
      ->capture_default_str()
      ->check(CLI::ExistingDirectory);

  // For the tuner's own use.
  app.add_option("--upload-mb", options.upload_mb)->group("");
  app.add_flag("--for-parent", options.for_parent)->group("");
  app.add_flag("--on-stdio", options.on_stdio)->group("");
  app.add_flag("--on-loopback", options.on_loopback)->group("");
  app.add_option("--lease-file", options.service.lease_file)->group("");
}

std::vector<std::string> UsualGpuWorker(const ServiceOptions& given) {
  if (!given.worker_command.empty()) return given.worker_command;
  const std::filesystem::path dynamic = SiblingProgram("tiletune-gpu-worker");
  return {exists(dynamic) ? dynamic : SiblingProgram("tiletune-worker")};
}

ServiceOptions WithDefaults(const Options& options) {
  ServiceOptions service = options.service;
  // Protobuf would refuse the whole description that held it.
  if (!IsUtf8(service.label)) throw InputError("--label is not UTF-8; use plain letters");
  if (service.gpu_worker_command.empty())
    service.gpu_worker_command = UsualGpuWorker(options.service);
  if (service.worker_command.empty()) service.worker_command = {SiblingProgram("tiletune-worker")};
  service.worker_memory_bytes = options.memory_mb << 20;
  service.blob_cache_bytes = (options.cache_mb + options.upload_mb) << 20;
  return service;
}

int Main(int argc, char** argv) {
  CLI::App app("Runs, checks and times kernels on this machine for tiletune.", "tiletune-agent");
  Options options;
  AddOptions(app, options);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  spdlog::set_default_logger(spdlog::stderr_logger_mt("agent"));
  spdlog::set_pattern("%Y-%m-%d %T %l: %v");
  const ServiceOptions service = WithDefaults(options);
  if (options.for_parent || options.on_stdio || options.on_loopback)
    spdlog::set_level(spdlog::level::off);
  if (options.on_stdio) ServeStdio(service);
  if (options.on_loopback) ServeLoopback(service);
  if (options.for_parent) ServeParent(service);
  ServeNetwork(service, options.listen, options.state, options.insecure);
  return 0;
}

}  // namespace
}  // namespace tiletune

int main(int argc, char** argv) try {
  return tiletune::Main(argc, argv);
} catch (const std::exception& error) {
  std::fprintf(stderr, "tiletune-agent: %s\n", error.what());
  return dynamic_cast<const tiletune::InputError*>(&error) != nullptr ? 2 : 1;
}
