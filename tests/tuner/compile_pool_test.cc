#include "tuner/measure/compile_pool.h"

#include <csignal>

#include "tests/support/catch.h"
#include "tests/support/rig.h"
#include "tests/support/shell.h"
#include "tuner/cli/commands.h"

namespace tiletune {
namespace {

const Problem kProblem{ParseOne("packed_dense:m=9,n=9,k=9,epilogue=mul:0.1"),
                       {.isa = FindIsa("neon"), .l2_bytes = 4096, .threads = 2}};

std::string HashOrDetail(const OrFailure<Program>& result) {
  const auto* failure = std::get_if<Failure>(&result);
  return failure != nullptr ? failure->detail : HashOf(std::get<Program>(result));
}

TEST_CASE("a pool compiles what this process would, in the order asked") {
  CompilePool pool({.command = TiletuneCommand(kCompileServerFlag), .jobs = 2});
  const Words configs = {"tile_m=1", "tile_m=2", "group=3", "tile_m=3"};
  for (const std::string& config : configs) pool.Submit(kProblem, config);
  for (const std::string& config : configs) {
    CHECK(HashOrDetail(pool.Take()) == HashOrDetail(BuildProgram(kProblem, ParseConfig(config))));
  }
}

TEST_CASE("a compiler that crashes or hangs costs one candidate") {
  const Sandbox sandbox;
  const auto [signal, cause] =
      GENERATE(table<int, std::string>({{SIGKILL, "SIGKILL"}, {SIGSTOP, "ran past"}}));
  CompilePool pool({.command = TiletuneCommand(kCompileServerFlag), .limit_seconds = 3});
  pool.Submit(kProblem, "tile_m=1");
  pool.Take();
  kill(sandbox.Processes().at(0), signal);
  pool.Submit(kProblem, "tile_m=2");
  pool.Submit(kProblem, "tile_m=3");
  CHECK_THAT(HashOrDetail(pool.Take()), Says(cause));
  CHECK(std::holds_alternative<Program>(pool.Take()));
}

}  // namespace
}  // namespace tiletune
