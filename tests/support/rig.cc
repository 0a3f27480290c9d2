#include "tests/support/rig.h"

#include <algorithm>

#include "common/error.h"
#include "common/files.h"
#include "kernels/gen/epilogue.h"
#include "kernels/llvm/compile.h"
#include "kernels/llvm/link.h"
#include "tests/support/catch.h"
#include "tests/support/llvm_text.h"
#include "tuner/fleet/routes.h"

namespace tiletune {
namespace {

using ir::Expr;

bool HasSme(const std::string& processor) { return processor.starts_with("max,sme"); }

// Debian's has no SME2, and gets SME's products of bytes wrong.
std::string NewerQemu() { return SiblingProgram("../qemu/bin/qemu-execve-aarch64"); }

bool IsEmulated(const std::string& processor) {
  return processor.starts_with("cortex") || processor.starts_with("max");
}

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

MatmulProblem AsMatmul(const Problem& problem) {
  return problem.workload.As<Matmul>()->On(problem.target, problem.has_cold_weights);
}

std::vector<std::string> Emulated(const std::string& core, const std::string& program) {
  const bool is_32_bit = core == "cortex-a9" || core == "cortex-a15" || core == "cortex-r5f";
  return {"env", "QEMU_CPU=" + core + (core == "max" ? ",sme=off" : ""),
          is_32_bit ? "QEMU_LD_PREFIX=/usr/arm-linux-gnueabihf"
                    : "QEMU_LD_PREFIX=/usr/aarch64-linux-gnu",
          is_32_bit      ? "qemu-arm"
          : HasSme(core) ? NewerQemu()
                         : "qemu-aarch64",
          SiblingProgram(is_32_bit ? "../agents/armv7" : "../agents/aarch64") / program};
}

bool MakeAllowed(const Problem& problem, Config& config) {
  const auto is_allowed = [&] {
    return std::holds_alternative<Config>(CompleteConfig(problem, config));
  };
  if (is_allowed()) return true;
  std::erase_if(config, [](const auto& setting) {
    return setting.knob == "pipeline" || setting.knob == "pack_data" || setting.knob == "unit";
  });
  return is_allowed();
}

bool CanRun(const std::string& processor) {
  if (HasSme(processor)) return std::filesystem::exists(NewerQemu());
  if (processor.empty() || processor == "vulkan" || IsEmulated(processor)) return true;
  const Isa wanted = FindIsa(processor);
  const DeviceFacts facts = Agent(RouteTo("")).facts();
  return wanted.arch == facts.arch &&
         SelectDevice(facts, {.isa = processor}).target.isa.Rank() >= wanted.Rank();
}

void SkipUnlessRuns(const std::string& processor) {
  SkipUnless(CanRun(processor), "this machine cannot run " + processor);
}

bool Skips(const std::string& processor) {
  if (CanRun(processor)) return false;
  SkipPart("this machine cannot run " + processor);
  return true;
}

void CheckGolden(const std::string& file, const std::string& text) {
  const std::string golden = TEST_SOURCES "/" + file;
  if (std::getenv("TILETUNE_UPDATE_GOLDEN") != nullptr) WriteFile(golden, text);
  CHECK(text == ReadFile(golden));
}

Rig::Rig(const std::string& processor, int threads) : route(RouteTo(processor)), agent(route) {
  if (processor == "vulkan") {
    agent.AskForGpus();
    device = SelectDevice(agent.facts(), {processor});
    return;
  }
  // A kernel for many threads runs on however few there are.
  const int cores = std::min<int>(threads, static_cast<int>(agent.facts().allowed_cores.size()));
  device = SelectDevice(agent.facts(), {"cpu:all", cores, IsEmulated(processor) ? "" : processor});
  device.target.threads = threads;
}

void Rig::CheckRight(const std::string& workload, const std::string& config) {
  CAPTURE(device.target.isa.name, workload, config);
  const BenchResult result = TestBench(agent, TaskFor(workload)).Check(Build(workload, config));
  CHECK(result.failure.value_or(Failure()).detail == "");
  CHECK_FALSE(result.failure);
}

Tensor Rig::Run(const std::string& workload, const Tensors& inputs, const std::string& config) {
  CAPTURE(device.target.isa.name, workload, config);
  const BenchResult result =
      TestBench(agent, TaskFor(workload)).RunOn(Build(workload, config), inputs);
  REQUIRE(result.failure.value_or(Failure()).detail == "");
  return result.outputs.begin()->second;
}

Program Rig::Build(const std::string& workload, const std::string& config) const {
  return ValueOrThrow(BuildProgram(ProblemFor(workload), ParseConfig(config)));
}

void Rig::CheckRandom(Draw& draw, int count, const std::function<std::string(int)>& draw_workload,
                      const std::function<void(const Knob&, Value&)>& adjust) {
  int checked = 0;
  for (int i = 0; i < count; ++i) {
    if (!device.gpu) device.target.threads = i % 4 == 3 ? 3 : 1;
    const std::string workload = draw_workload(i);
    const Problem problem = ProblemFor(workload);
    const Config odd = draw.AnyConfig(problem, adjust);
    Config config = i % 3 == 0 ? Config() : odd;
    if (!config.empty() && !MakeAllowed(problem, config)) continue;
    CheckRight(workload, Spell(config));
    ++checked;
  }
  CHECK(checked >= count * 2 / 3);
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

void PlainMatmul(ir::Builder& b, const Workload& workload, const Flaws& flaws) {
  const MatmulParams& w = workload.As<Matmul>()->params();
  const ir::Address data = b.Bind("data", ir::ScalarOf(w.dtype.data));
  const ir::Address weight = b.Bind("weight", ir::ScalarOf(w.dtype.weight.element));
  const ir::Address out = b.Bind("out", ir::ScalarOf(OutputElement(w)));
  const std::optional<Expr> zero = BindDataZeroPoint(b, w.dtype);
  const EpilogueWriter epilogue(b, TermOf(flaws.epilogue.value_or(w.epilogue), w.dtype),
                                Dialect::kCpu);
  const ir::Type type{WholeSumType(w)};
  const auto load = [&](const ir::Address& from) {
    const Expr value = b.Let("value", Cast(LoadVector(from, 1, 1), type.scalar));
    return flaws.half_precision_inputs ? RoundToHalf(b, value) : value;
  };
  const auto compute = [&](const Expr& index, int64_t k_begin, int64_t k_end) {
    const ir::Register sum = b.Declare("sum", ir::Splat(0, type));
    const ir::Register pair = b.Declare("pair", ir::Splat(0, type));
    b.For("k", k_begin, k_end, 1, [&](const Expr& k) {
      const Expr a = load(data + index / w.n * w.k + k);
      const Expr x = load(weight + index % w.n * w.k + k);
      if (zero) b.Set(sum, sum.Get() - Cast(*zero, type.scalar) * x);
      b.Set(pair, pair.Get() + a * x);
      b.If(flaws.saturates ? 0 < k % 2 : Expr(0) < 1, [&] {
        const Expr clamped =
            Min(Max(pair.Get(), ir::Splat(INT16_MIN, type)), ir::Splat(INT16_MAX, type));
        b.Set(sum, sum.Get() + (flaws.saturates ? clamped : pair.Get()));
        b.Set(pair, ir::Splat(0, type));
      });
      if (flaws.half_precision_sums) b.Set(sum, RoundToHalf(b, sum.Get()));
    });
    const Expr value = epilogue.Apply(b, sum.Get(), [&](const ir::Address& start, Indexing how) {
      return LoadWide(start + (how == Indexing::kByColumn ? index % w.n : index), 1, 1);
    });
    b.Store(out + index, Cast(value, out.buffer.element), 1);
  };
  const bool everywhere = flaws.only_at < 0;
  b.For("index", 0, w.m * w.n, 1, [&](const Expr& index) {
    compute(index, everywhere ? flaws.k_begin : 0, everywhere ? w.k - flaws.k_short : w.k);
  });
  if (!everywhere) compute(flaws.only_at, flaws.k_begin, w.k - flaws.k_short);
}

}  // namespace tiletune
