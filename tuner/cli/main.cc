#include <csignal>

#include "common/interrupt.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/reference.h"

namespace tiletune::cli {
namespace {

const std::vector<Command> kCommands = {
    {"devices", "List the CPU clusters and GPUs that can be tuned", "devices --agent agent.json",
     DevicesCommand},
    {"doctor", "Check a device by running something on each part, and write a report to share",
     "doctor --agent adb:// --benchmark", DoctorCommand},
    {"space", "Describe a search space: its knobs, their values and its constraints",
     "space dense:m=224,n=512,k=768 --split tile_m:policy=factors,outputs=3", SpaceCommand},
    {"tune", "Search for the fastest correct kernel, and log every trial",
     "tune packed_dense:m=128,n=768,k=768", TuneCommand},
    {"run", "Check and time one config, without logging it",
     "run dense:m=10,n=10,k=10 --config tile_m=3,tile_n=5,tile_k=8", RunCommand},
    {"show", "Print the code that a config compiles to", "show dense:m=8,n=64,k=256 --emit asm",
     ShowCommand},
    {"best", "List the best configs in the log; needs no device", "best --threads 1 --json",
     BestCommand},
    {"export", "Write the best kernels as a C library, or for a GPU as a package",
     "export packed_dense:m=128,n=768,k=768 --name ffn -o ffn", ExportCommand},
    {"report", "Write the log as one HTML page that needs no network", "report -o report.html",
     ReportCommand},
    {"db", "Maintain the log: check, merge, export, import, prune", "db check"},
    {"db check", "Read the whole log, and exit 1 if any of it is damaged", "db check --db team.db",
     DbCheckCommand},
    {"db merge", "Add other logs to this one; if one fails, none is added",
     "db merge shard-*.db --db team.db", DbMergeCommand},
    {"db export", "Write the log as JSON Lines, for version control", "db export -o tuning.jsonl",
     DbExportCommand},
    {"db import", "Add files from db export, or the shapes and tiles of AutoTVM's logs",
     "db import tuning.jsonl", DbImportCommand},
    {"db prune",
     "Shrink the log by removing raw samples and obsolete results; the best configs stay",
     "db prune --keep 20 --dry-run", DbPruneCommand},
    {"model", "Inspect, edit, compile and run ONNX models", "model stats model.onnx"},
    {"model stats",
     "List a model's tensors, operators, size and workloads, and what is not supported",
     "model stats model.onnx --dim batch=1", ModelStatsCommand},
    {"model convert", "Simplify a model's graph, and save it as ONNX",
     "model convert model.onnx -o rewritten.onnx", ModelConvertCommand},
    {"model edit",
     "Adapt a model's inputs and outputs to an application; edits apply in the order given",
     "model edit model.onnx -o camera.onnx --camera image nv12,range=full --crop image "
     "max=1920x1080",
     ModelEditCommand},
    {"model compile",
     "Compile a model to a package for a CPU or a GPU, with the log's best kernels",
     "model compile model.onnx --dim batch=1 -o model.ttpkg", ModelCompileCommand},
    {"model link", "Join packages of several models, or of one model for several devices",
     "model link a.ttpkg b.ttpkg -o all.ttpkg", ModelLinkCommand},
    {"model info", "List a package's models, targets, tensors, sizes and descriptions",
     "model info model.ttpkg", ModelInfoCommand},
    {"model describe", "Print a package's names and descriptions as JSON, or change them",
     "model describe model.ttpkg --from names.json", ModelDescribeCommand},
    {"model run", "Run and time a package on a device, and check it against its model",
     "model run model.ttpkg --input x=x.npy --output y=y.npy", ModelRunCommand},
    {"model perf", "Show where a package's time goes, layer by layer",
     "model perf model.ttpkg -o perf.html --slower-than 100us", ModelPerfCommand}};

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
  const opt::Words words(argv + 1, argv + argc);
  const bool wants_reference = words == opt::Words{"help", "--markdown"};
  if (wants_reference) fmt::print("{}", WriteReference(kCommands));
  const int status = wants_reference ? 0 : Parser(kCommands, words).Run();
  if (std::fflush(stdout) != 0)
    throw JobError("cannot write the results ({}); check where the output goes", LastSystemError());
  return status;
}

int Exit(int status, const char* message) {
  std::fprintf(stderr, "tiletune: %s\n", message);
  return status;
}

}  // namespace
}  // namespace tiletune::cli

int main(int argc, char** argv) try {
  return tiletune::cli::Main(argc, argv);
} catch (const tiletune::InputError& error) {
  return tiletune::cli::Exit(2, error.what());
} catch (const tiletune::Interrupted&) {
  return tiletune::cli::Exit(
      130,
      "interrupted; run the same command to carry on, as finished trials are "
      "kept and nothing is left half written");
} catch (const std::bad_alloc&) {
  return tiletune::cli::Exit(1, "this machine ran out of memory; use a smaller shape");
} catch (const std::exception& error) {
  return tiletune::cli::Exit(1, error.what());
}
