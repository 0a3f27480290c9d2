#include "common/files.h"
#include "common/npy.h"
#include "tests/support/catch.h"
#include "tests/support/shell.h"
#include "tests/support/tensors.h"

namespace tiletune {
namespace {

TEST_CASE("run checks and times a hand-picked tiling, and logs nothing") {
  const Sandbox sandbox;
  const auto row = TiletuneJson("run dense:m=10,n=10,k=10 --config tile_m=3,tile_n=5,tile_k=8");
  CHECK(row["outcome"] == "ok");
  CHECK(row["config_source"] == "given");
  CHECK(row["seconds"] > 0);
  CHECK(row["max_error"] > 0);
  CHECK(row["max_error"] < 1e-5);
  CHECK(sandbox.Files().empty());
}

TEST_CASE("run reports a rejected config with its constraint, and no time") {
  const Sandbox sandbox;
  const Finished run = Tiletune("run dense:m=512,n=512,k=8 --config tile_m=64,tile_n=512 --json");
  CHECK(run.status == 1);
  CHECK(run.Json()["outcome"] == "rejected");
  CHECK(run.Json()["seconds"].is_null());
  CHECK_THAT(run.err, Says("'registers'"));
}

TEST_CASE("run computes on the user's own tensors") {
  const Sandbox sandbox;
  WriteFile("a=1.npy", FormatNpy(Floats({1, 2, 3, 4}, {2, 2})));
  WriteFile("w.npy", FormatNpy(Floats({5, 6, 7, 8, -9, 1}, {3, 2})));
  WriteFile("b.npy", FormatNpy(Floats({0.5, -30, 10}, {1, 3})));
  const auto row = TiletuneJson(
      "run packed_dense:m=2,n=3,k=2,epilogue=bias+relu --input data=a=1.npy --input weight=w.npy "
      "--input bias=b.npy --output out=out.npy");
  CHECK(row["max_error"] == 0);
  const Tensor out = ParseNpy(ReadFile("out.npy"), Element::kF32, "out.npy");
  CHECK(out.shape == Shape{2, 3});
  CHECK(ValuesOf(out) == Numbers{17.5, 0, 3, 39.5, 23, 0});
}

TEST_CASE("show prints loops, LLVM and assembly, for a device that is only a file") {
  const Sandbox sandbox;
  WriteFile("board.json", R"({"arch": "aarch64", "files": {"/proc/cpuinfo": "processor : 0\n"}})");
  const std::string show = "show packed_dense:m=16,n=32,k=64 --snapshot board.json --emit ";
  CHECK_THAT(Tiletune(show + "loops").out, Says("kernel pack(") && Says("for k in [0, 64)"));
  CHECK_THAT(Tiletune(show + "llvm").out, Says("aarch64") && Says("llvm.fmuladd.v4f32"));
  CHECK_THAT(Tiletune(show + "asm").out, Says("fmla"));
}

TEST_CASE("a saved snapshot describes the same devices") {
  const Sandbox sandbox;
  const auto live = TiletuneJson("devices --save-snapshot here.json");
  CHECK(live["devices"][0]["kind"] == "cpu");
  CHECK_FALSE(live["clusters"][0]["cpus"].empty());
  CHECK(TiletuneJson("devices --snapshot here.json") == live);
}

TEST_CASE("an agent refuses a label that its description could not carry") {
  const Sandbox sandbox;
  const Finished agent = Process({BuiltProgram("tiletune-agent"), "--label", "caf\xe9", "--listen",
                                  "127.0.0.1:0", "--state", "state"})
                             .Wait();
  CHECK(agent.status == 2);
  CHECK_THAT(agent.err, Says("not UTF-8"));
}

TEST_CASE("an output file does not take the place of a log") {
  const Sandbox sandbox;
  Succeed(TiletuneCommand("tune dense:m=4,n=16,k=8 --trials 1"));
  const std::string line =
      GENERATE("run dense:m=4,n=16,k=8 --output out=", "devices --save-snapshot ", "report -o ",
               "db export -o ");
  CHECK(Process(TiletuneCommand(line + "tiletune.db")).Wait().status == 2);
  CHECK(TiletuneJson("best")["results"].size() == 1);
}

TEST_CASE("every program and command answers --help and --version") {
  for (const char* program : {"tiletune", "tiletune-agent", "tiletune-worker"}) {
    CHECK_THAT(Succeed({BuiltProgram(program), "--version"}), Says(TILETUNE_VERSION));
    CHECK_THAT(Succeed({BuiltProgram(program), "--help"}),
               Says("Usage") && Says(std::string("Example: ") + program));
  }
  for (const std::string command : {"devices",
                                    "space",
                                    "tune",
                                    "run",
                                    "show",
                                    "best",
                                    "export",
                                    "report",
                                    "db",
                                    "db merge",
                                    "db check",
                                    "db prune",
                                    "db export",
                                    "db import",
                                    "model",
                                    "model stats",
                                    "model convert",
                                    "model edit",
                                    "model compile",
                                    "model link",
                                    "model info",
                                    "model describe",
                                    "model run",
                                    "model perf"}) {
    CHECK_THAT(Succeed(TiletuneCommand(command + " --version")), Says(TILETUNE_VERSION));
    CHECK_THAT(Succeed(TiletuneCommand(command + " --help")), Says("Example: tiletune " + command));
  }
}

}  // namespace
}  // namespace tiletune
