#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <string_view>

#include "common/error.h"
#include "common/interrupt.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/model_files.h"
#include "tuner/measure/compile_pool.h"

namespace tiletune {
namespace {

int Main(int argc, char** argv) {
  if (argc == 2 && std::string_view(argv[1]) == kCompileServerFlag) {
    ServeCompiles();
    return 0;
  }
  CatchInterrupts();
  std::signal(SIGXFSZ, SIG_IGN);  // A write past `ulimit -f` then fails as on a full disk.
  // gRPC's own resolver knows nothing of mDNS names such as raspberrypi.local. This has to be set
  // before gRPC starts.
  setenv("GRPC_DNS_RESOLVER", "native", 0);
  std::vector<Command> commands = {DevicesCommand(), SpaceCommand(), TuneCommand(),
                                   RunCommand(),     ShowCommand(),  BestCommand(),
                                   ExportCommand(),  ReportCommand()};
  std::ranges::move(DbCommands(), std::back_inserter(commands));
  commands.insert(commands.end(), {{"model", "Whole ONNX models, and the packages made of them",
                                    "model stats model.onnx"},
                                   ModelStatsCommand(),
                                   ModelConvertCommand(),
                                   ModelEditCommand(),
                                   ModelCompileCommand(),
                                   ModelLinkCommand(),
                                   ModelInfoCommand(),
                                   ModelDescribeCommand(),
                                   ModelRunCommand(),
                                   ModelPerfCommand()});
  std::optional<Invocation> invocation = ParseCommandLine(commands, argc, argv);
  if (invocation) ReadModels(invocation->arguments);
  const int status = invocation ? invocation->command->run(invocation->arguments) : 0;
  if (std::fflush(stdout) != 0)
    throw JobError("cannot write the results ({}); check where the output goes", LastSystemError());
  return status;
}

int Fail(int status, const char* message) {
  std::fprintf(stderr, "tiletune: %s\n", message);
  return status;
}

}  // namespace
}  // namespace tiletune

int main(int argc, char** argv) try {
  return tiletune::Main(argc, argv);
} catch (const tiletune::InputError& error) {
  return tiletune::Fail(2, error.what());
} catch (const tiletune::Interrupted&) {
  return tiletune::Fail(130,
                        "interrupted; run the same command to carry on, as finished trials are "
                        "kept and nothing is left half written");
} catch (const std::bad_alloc&) {
  return tiletune::Fail(1, "this machine ran out of memory; use a smaller shape");
} catch (const std::exception& error) {
  return tiletune::Fail(1, error.what());
}
