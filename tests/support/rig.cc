#include "tests/support/rig.h"

#include <algorithm>
#include <map>

#include "common/error.h"
#include "common/files.h"
#include "kernels/gen/epilogue.h"
#include "kernels/llvm/compile.h"
#include "kernels/llvm/link.h"
#include "tests/support/catch.h"
#include "tuner/fleet/routes.h"

namespace tiletune {
namespace {

using ir::Expr;

bool IsEmulated(const std::string& processor) { return processor.starts_with("cortex"); }

Route RouteTo(const std::string& processor) {
  std::vector<std::string> command = {SiblingProgram("tiletune-agent")};
  if (IsEmulated(processor)) {
    command.emplace_back("--worker");
    std::ranges::copy(Emulated(processor, "tiletune-worker"), std::back_inserter(command));
  }
  return LocalRoute(command);
}

// Veltkamp's splitting, which keeps the 11 leading bits.
Expr RoundToHalf(ir::Builder& b, const Expr& x) {
  const Expr spread = b.Let("spread", x * ir::Splat(8193, 1));
  return spread - (spread - x);
}

}  // namespace

Workload ParseOne(const std::string& text) { return ParseWorkloads(text).at(0); }

std::vector<std::string> Emulated(const std::string& core, const std::string& program) {
  const bool is_32_bit = core == "cortex-a9" || core == "cortex-a15" || core == "cortex-r5f";
  return {"env", "QEMU_CPU=" + core,
          is_32_bit ? "QEMU_LD_PREFIX=/usr/arm-linux-gnueabihf"
                    : "QEMU_LD_PREFIX=/usr/aarch64-linux-gnu",
          is_32_bit ? "qemu-arm" : "qemu-aarch64",
          SiblingProgram(is_32_bit ? "../agents/armv7" : "../agents/aarch64") / program};
}

bool CanRun(const std::string& processor) {
  return IsEmulated(processor) ||
         std::ranges::count(SupportedIsas(Agent(RouteTo("")).facts()), processor, &Isa::name) > 0;
}

void CheckGolden(const std::string& file, const std::string& text) {
  const std::string golden = TEST_SOURCES "/kernels/" + file;
  if (std::getenv("TILETUNE_UPDATE_GOLDEN") != nullptr) WriteFile(golden, text);
  CHECK(text == ReadFile(golden));
}

Rig::Rig(const std::string& processor, int threads) : route(RouteTo(processor)), agent(route) {
  // A kernel for many threads runs on however few there are.
  const int cores = std::min<int>(threads, static_cast<int>(agent.facts().allowed_cores.size()));
  device = SelectDevice(agent.facts(), {"cpu:all", cores, IsEmulated(processor) ? "" : processor});
  device.target.threads = threads;
}

Rig Rig::ForGpu() {
  Rig rig;
  rig.agent.AskForGpus();
  rig.device = SelectDevice(rig.agent.facts(), {"vulkan"});
  return rig;
}

void Rig::CheckRight(const std::string& workload, const std::string& config) {
  CAPTURE(device.target.isa.name, workload, config);
  const Verdict verdict = TestBench(agent, TaskFor(workload)).Check(Build(workload, config));
  CHECK(verdict.failure.value_or(Failure()).detail == "");
  CHECK_FALSE(verdict.failure);
}

Program Rig::Build(const std::string& workload, const std::string& config) const {
  return ValueOrThrow(BuildProgram(ProblemFor(workload), ParseConfig(config)));
}

Program Rig::Handmade(const std::string& workload,
                      const std::function<void(ir::Builder&)>& write) const {
  ir::Builder b("handmade");
  write(b);
  return CompilePlan(ProblemFor(workload), {.stages = {{.kernel = b.Finish()}}});
}

Program Rig::FromLlvm(const std::string& workload, const std::string& body) const {
  Program program = Handmade(workload, [](ir::Builder& b) {
    for (const char* name : {"data", "weight", "out"}) b.Bind(name);
  });
  const std::string image = LinkImage(CompileLlvmText(
      "define i32 @f(ptr %bindings, i64 %item, i64 %slot) nounwind {\n" + body + "\n}",
      device.target.isa.Triple()));
  program.kernels[0].image.assign(image.begin(), image.end());
  return program;
}

Program Rig::CallsSystemThenSpins(const std::string& workload, int number,
                                  const std::array<std::string, 4>& arguments) const {
  const char* call = device.target.isa.arch == "x86_64"
                         ? R"("syscall", "={ax},0,{di},{si},{dx},{r10},~{cx},~{r11},~{memory}")"
                         : R"("svc 0", "={x0},{x8},0,{x1},{x2},{x3},~{memory}")";
  return FromLlvm(
      workload, fmt::format(R"(
      %ones = alloca i64
      store i64 -1, ptr %ones
      %all_signals = ptrtoint ptr %ones to i64
      call i64 asm sideeffect {}(i64 {}, i64 {}, i64 {}, i64 {}, i64 {})
      br label %spin
    spin:
      br label %spin)",
                            call, number, arguments[0], arguments[1], arguments[2], arguments[3]));
}

void PlainMatmul(ir::Builder& b, const Workload& w, const Flaws& flaws) {
  std::map<std::string, ir::Address> inputs;
  for (const Operand& input : Inputs(w)) inputs.emplace(input.name, b.Bind(input.name));
  const ir::Address out = b.Bind("out");
  const auto load = [&](const std::string& name, const Expr& index) {
    const Expr value = b.Let(name, LoadVector(inputs.at(name) + index, 1, 1));
    return flaws.half_precision_inputs ? RoundToHalf(b, value) : value;
  };
  const auto compute = [&](const Expr& index, int64_t k_begin, int64_t k_end) {
    const ir::Register sum = b.Declare("sum", ir::Splat(0, 1));
    b.For("k", k_begin, k_end, 1, [&](const Expr& k) {
      b.Set(sum, Fma(load("data", index / w.n * w.k + k), load("weight", index % w.n * w.k + k),
                     sum.Get()));
    });
    const auto operand = [&](StepKind kind) {
      return load(std::string(Name(kind)), kind == StepKind::kBias ? index % w.n : index);
    };
    b.Store(out + index, ApplyEpilogue(b, flaws.epilogue.value_or(w.epilogue), sum.Get(), operand),
            1);
  };
  const bool everywhere = flaws.only_at < 0;
  b.For("index", 0, w.m * w.n, 1, [&](const Expr& index) {
    compute(index, everywhere ? flaws.k_begin : 0, everywhere ? w.k - flaws.k_short : w.k);
  });
  if (!everywhere) compute(flaws.only_at, flaws.k_begin, w.k - flaws.k_short);
}

}  // namespace tiletune
