// Kernels that misbehave. Each costs one trial, and the next one runs.

#include <sched.h>
#include <sys/syscall.h>

#include <csignal>
#include <thread>

#include "common/channel.h"
#include "common/cores.h"
#include "common/files.h"
#include "tests/support/catch.h"
#include "tests/support/occupy.h"
#include "tests/support/rig.h"
#include "tests/support/shell.h"

namespace tiletune {
namespace {

const std::string kWorkload = "dense:m=4,n=4,k=4";
const std::string kSpin = "br label %spin\nspin:\nbr label %spin";

// The right answer, and then one more access.
Program Strays(const Rig& rig, const std::string& from, int64_t read_at, const std::string& to,
               int64_t write_at) {
  return rig.Handmade(kWorkload, [&](ir::Builder& b) {
    PlainMatmul(b, ParseOne(kWorkload));
    const ir::Expr value = LoadVector(b.Bind(from) + read_at, 1, 1);
    b.Store(b.Bind(to) + write_at, value, 1);
  });
}

std::string FailsThenRecovers(Rig& rig, const Program& bad, Fault fault) {
  TestBench bench(rig.agent, rig.TaskFor(kWorkload), fault == Fault::kTimeout ? 0.3 : 30);
  const BenchResult result = bench.Check(bad);
  REQUIRE(result.failure);
  CHECK(Name(result.failure->fault) == Name(fault));
  CHECK_FALSE(
      TestBench(rig.agent, rig.TaskFor(kWorkload)).Duel(rig.Build(kWorkload), nullptr).failure);
  return result.failure->detail;
}

std::vector<pid_t> Workers(const Sandbox& sandbox) {
  std::vector<pid_t> workers = sandbox.Processes();
  std::erase_if(workers, [](pid_t pid) {
    return TryReadFile(fmt::format("/proc/{}/comm", pid)) != "tiletune-worker\n";
  });
  return workers;
}

TEST_CASE("an access outside a buffer is a crash that names the buffer") {
  Rig rig(GENERATE("", "cortex-a53", "cortex-a15"));
  const auto crash = [&](const Program& bad) { return FailsThenRecovers(rig, bad, Fault::kCrash); };
  CHECK_THAT(crash(Strays(rig, "out", 0, "out", 16)), Says("0 bytes past the end of 'out'"));
  CHECK_THAT(crash(Strays(rig, "out", 0, "out", 9000)), Says("past the end of 'out'"));
  CHECK_THAT(crash(Strays(rig, "data", 0, "out", -1)), Says("before the start of 'out'"));
  CHECK_THAT(crash(Strays(rig, "weight", 16, "out", 0)), Says("past the end of 'weight'"));
  CHECK_THAT(crash(Strays(rig, "out", 0, "data", 2)), Says("byte 8 of read-only 'data'"));
}

TEST_CASE("a read before a buffer is caught even if its value is never used") {
  Rig rig;
  const Program bad = rig.Handmade(kWorkload, [&](ir::Builder& b) {
    b.Store(b.Bind("out"), LoadVector(b.Bind("data") + -1, 1, 1), 1);
    b.For("twice", 0, 2, 1, [&](const ir::Expr& /*turn*/) { PlainMatmul(b, ParseOne(kWorkload)); });
  });
  CHECK_THAT(FailsThenRecovers(rig, bad, Fault::kCrash),
             Says("4 bytes before the start of 'data'"));
}

TEST_CASE("a trap, a wild pointer and a stack overflow are crashes") {
  Rig rig;
  const auto crash = [&](const std::string& body) {
    return FailsThenRecovers(rig, rig.FromLlvm(kWorkload, body), Fault::kCrash);
  };
  CHECK_THAT(crash("call void @llvm.trap()\nunreachable"), Says("SIGILL") || Says("SIGTRAP"));
  CHECK_THAT(crash("store volatile i32 0, ptr inttoptr (i64 64 to ptr)\nret i32 0"),
             Says("far from any buffer"));
  CHECK_THAT(crash("%r = call i32 @f(ptr %bindings, i64 0, i64 0)\nstore volatile i32 %r, ptr "
                   "%bindings\nret i32 0"),
             Says("SIGSEGV"));
}

TEST_CASE("an endless loop times out, even with every signal blocked") {
  Rig rig;
  CHECK_THAT(FailsThenRecovers(rig, rig.FromLlvm(kWorkload, kSpin), Fault::kTimeout),
             Says("ran past"));
  const Program deaf = rig.CallsSystemThenSpins(
      kWorkload, SYS_rt_sigprocmask, {std::to_string(SIG_BLOCK), "%all_signals", "0", "8"});
  CHECK_THAT(FailsThenRecovers(rig, deaf, Fault::kTimeout), Says("ran past"));
}

TEST_CASE("the sandbox stops a kernel that asks for a file, a socket or a process") {
  // With these arguments each call would fail harmlessly if it were let through.
  const auto [call, first] = GENERATE(table<int, int>(
      {{SYS_openat, 0}, {SYS_socket, 0}, {SYS_execve, 0}, {SYS_clone, CLONE_SIGHAND}}));
  Rig rig;
  CHECK_THAT(
      FailsThenRecovers(
          rig, rig.CallsSystemThenSpins(kWorkload, call, {std::to_string(first), "0", "0", "0"}),
          Fault::kCrash),
      Says("sandbox forbids"));
}

TEST_CASE("a kernel that writes to the worker's socket takes the blame", "[slow]") {
  Rig rig;
  const Program bad = rig.CallsSystemThenSpins(
      kWorkload, SYS_write, {std::to_string(kParentDescriptor), "%all_signals", "64", "0"});
  CHECK_THAT(FailsThenRecovers(rig, bad, Fault::kCrash), Says("garbled"));
}

TEST_CASE("among several programs, the one that fails takes the blame") {
  Rig rig;
  TestBench bench(rig.agent, rig.TaskFor(kWorkload), 1.5);
  const Program right = rig.Build(kWorkload);
  for (const Program& bad : {Strays(rig, "out", 0, "out", 16), rig.FromLlvm(kWorkload, kSpin),
                             rig.FromLlvm(kWorkload, "ret i32 0")}) {
    const BenchResult result = bench.Finals(std::vector{right, right, bad});
    CHECK(result.failure);
    CHECK(result.culprit == 2);
  }
}

TEST_CASE("a worker is reused until it fails, and replaced if it dies while idle") {
  const Sandbox sandbox;
  Rig rig;
  TestBench bench(rig.agent, rig.TaskFor(kWorkload));
  const Program right = rig.Build(kWorkload);
  const std::vector<pid_t> first = Workers(sandbox);
  REQUIRE(first.size() == 1);
  CHECK_FALSE(bench.Duel(right, nullptr).failure);
  CHECK(Workers(sandbox) == first);

  CHECK(bench.Duel(rig.FromLlvm(kWorkload, "ret i32 0"), nullptr).failure);
  CHECK_FALSE(bench.Duel(right, nullptr).failure);
  const std::vector<pid_t> second = Workers(sandbox);
  REQUIRE(second.size() == 1);
  CHECK(second != first);

  kill(second[0], SIGKILL);
  WaitUntil([&] { return Workers(sandbox).empty(); });
  std::this_thread::sleep_for(
      std::chrono::milliseconds(100));  // Its other thread closes the socket.
  CHECK_FALSE(bench.Duel(right, nullptr).failure);
}

TEST_CASE("a hundred timed-out trials leave no process and no file", "[slow]") {
  const Sandbox sandbox;
  {
    Rig rig;
    TestBench bench(rig.agent, rig.TaskFor(kWorkload), 0.001);
    const Program endless = rig.FromLlvm(kWorkload, kSpin);
    for (int trial = 0; trial < 100; ++trial) {
      REQUIRE(bench.Duel(endless, nullptr).failure.value_or(Failure()).fault == Fault::kTimeout);
    }
    CHECK(Workers(sandbox).empty());
  }
  CHECK(sandbox.Processes().empty());
  CHECK(sandbox.Files().empty());
}

TEST_CASE("a worker in an endless loop dies with its agent") {
  const Sandbox sandbox;
  Rig rig;
  TestBench bench(rig.agent, rig.TaskFor(kWorkload), 1000);
  const Program endless = rig.FromLlvm(kWorkload, kSpin);
  const std::vector<pid_t> workers = Workers(sandbox);
  const std::jthread killer([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
    for (const pid_t pid : sandbox.Processes()) {
      if (pid != workers[0]) kill(pid, SIGKILL);
    }
  });
  CHECK_THROWS_WITH(bench.Check(endless), Says("lost the local agent"));
  WaitUntil([&] { return sandbox.Processes().empty(); });
}

TEST_CASE("the time limit follows the work", "[slow]") {
  // With next to no grace, only the allowance for its work lets this kernel finish.
  Rig rig;
  const std::string workload = "dense:m=2043,n=2043,k=2043";
  const Program slow = rig.Build(workload, "tile_m=2,tile_n=4,pack=yes,group=1");
  CHECK_FALSE(TestBench(rig.agent, rig.TaskFor(workload), 0.001).RunOn(slow, {}).failure);
}

TEST_CASE("waiting for a core that another agent is timing does not count against the limit",
          "[slow]") {
  Rig rig;
  TestBench bench(rig.agent, rig.TaskFor(kWorkload), 1);
  const Program right = rig.Build(kWorkload);
  std::optional<DeviceLock> lock = Occupy(rig.device.cores);
  std::atomic<bool> released = false;
  const std::jthread other([&] {
    std::this_thread::sleep_for(std::chrono::seconds(2));
    released = true;
    lock.reset();
  });
  CHECK_FALSE(bench.Duel(right, nullptr).failure);
  CHECK(released);
}

TEST_CASE(
    "a thread that loses its core is pinned again between jobs, and gets no time within one") {
  if (AllowedCores().size() < 2) Skip("it needs two cores");
  const Sandbox sandbox;
  Rig rig;
  TestBench bench(rig.agent, rig.TaskFor(kWorkload));
  const Program right = rig.Build(kWorkload);
  REQUIRE_FALSE(bench.Duel(right, nullptr).failure);
  const pid_t worker = Workers(sandbox).at(0);
  RestrictToCores(worker, AllowedCores());
  CHECK_FALSE(bench.Duel(right, nullptr).failure);

  const std::jthread system([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); usleep(1000)) RestrictToCores(worker, AllowedCores());
  });
  std::optional<Failure> failure;
  WaitUntil([&] { return (failure = bench.Duel(right, nullptr).failure).has_value(); });
  CHECK(failure->fault == Fault::kDeviceError);
  CHECK_THAT(failure->detail, Says("moved off its core"));
}

TEST_CASE("a core that cannot be pinned gives an error and no time", "[slow]") {
  Rig rig;
  rig.device.cores = {CPU_SETSIZE - 1};
  const BenchResult result =
      TestBench(rig.agent, rig.TaskFor(kWorkload)).Duel(rig.Build(kWorkload), nullptr);
  REQUIRE(result.failure);
  CHECK(result.failure->fault == Fault::kDeviceError);
  CHECK_THAT(result.failure->detail, Says("cannot pin"));
}

}  // namespace
}  // namespace tiletune
