#include "tuner/measure/compile_pool.h"

#include <csignal>
#include <future>

#include "common/cores.h"
#include "tests/support/catch.h"
#include "tests/support/rig.h"
#include "tests/support/shell.h"
#include "tuner/measure/compile_server.h"

namespace tiletune {
namespace {

const Problem kProblem{
    ParseOne("packed_dense:m=90,n=90,k=900,epilogue=mul:0.1"),
    {.isa = FindIsa("neon", "armv7"), .l2_bytes = 4096, .threads = 2, .speeds = {100, 20}}};

std::string HashOrDetail(const OrFailure<Program>& result) {
  const auto* failure = std::get_if<Failure>(&result);
  return failure != nullptr ? failure->detail : HashOf(std::get<Program>(result));
}

TEST_CASE("a pool compiles what this process would") {
  CompilePool pool({.command = TiletuneCommand(kCompileServerFlag), .jobs = 2});
  const Words configs = {"", "tile_m=2", "group=3", "tile_m=3"};
  for (const std::string& config : configs) {
    CHECK(HashOrDetail(pool.Compile(kProblem, config)) ==
          HashOrDetail(BuildProgram(kProblem, ParseConfig(config))));
  }
}

TEST_CASE("a timed core compiles only when its tuner says that it is idle") {
  std::vector<int> timed = AllowedCores();
  SkipUnless(timed.size() > 1, "it needs two cores");
  timed.pop_back();
  const bool may_borrow = GENERATE(false, true);
  std::promise<void> release;
  Mailbox<bool> first;
  std::optional<std::string> second;
  CompilePool pool({.command = TiletuneCommand(kCompileServerFlag),
                    .jobs = 2,
                    .timed_cores = timed,
                    .may_borrow = may_borrow});
  // The spare core is kept at the first config, so the second waits.
  pool.Submit(kProblem, "", [&, released = release.get_future().share()](const auto& /*program*/) {
    first.Post(true);
    released.wait();
  });
  WaitUntil([&] { return !first.IsEmpty(); });
  pool.Submit(kProblem, "tile_m=2", [&](const auto& program) { second = HashOrDetail(program); });
  pool.CompileWhileIdle();
  CHECK(second.has_value() == may_borrow);
  release.set_value();
}

TEST_CASE("a compiler that crashes costs one candidate") {
  const Sandbox sandbox;
  CompilePool pool({.command = TiletuneCommand(kCompileServerFlag)});
  pool.Compile(kProblem, "tile_m=1");
  kill(sandbox.Processes().at(0), SIGBUS);
  CHECK_THAT(HashOrDetail(pool.Compile(kProblem, "tile_m=2")), Says("SIGBUS"));
  CHECK(std::holds_alternative<Program>(pool.Compile(kProblem, "tile_m=3")));
}

TEST_CASE("a compiler that hangs is ended") {
  const Sandbox sandbox;
  CompilePool pool({.command = {"sleep", "600"}, .limit_seconds = 0.1});
  CHECK_THAT(HashOrDetail(pool.Compile(kProblem, "")), Says("ran past"));
  CHECK(sandbox.Processes().empty());
}

TEST_CASE("a compiler that cannot start is not held against the config") {
  CompilePool pool({.command = {"/no/such/compiler"}});
  CHECK(std::get<Failure>(pool.Compile(kProblem, "")).fault == Fault::kDeviceError);
}

TEST_CASE("a compiler that is killed or suspended from outside costs none") {
  const Sandbox sandbox;
  CompilePool pool({.command = TiletuneCommand(kCompileServerFlag)});
  pool.Compile(kProblem, "tile_m=1");
  kill(sandbox.Processes().at(0), GENERATE(SIGKILL, SIGTERM, SIGSTOP));
  CHECK(std::holds_alternative<Program>(pool.Compile(kProblem, "tile_m=2")));
}

}  // namespace
}  // namespace tiletune
