#include "tuner/export/entry_points.h"

#include <elf.h>

#include <algorithm>
#include <map>

#include "common/arithmetic.h"
#include "common/error.h"
#include "common/text.h"
#include "kernels/gen/plan.h"

namespace tiletune {
namespace {

// Runs a step on the pool, whose first field is its run function, or else on this thread.
// Items and slots are passed as pointers, which are as wide as they are on any architecture.
constexpr std::string_view kRunStep = R"(
define private i32 @run.step(ptr %pool, ptr %kernel, ptr %bindings, i32 %items, i32 %slots) nounwind {
entry:
  %no_pool = icmp eq ptr %pool, null
  br i1 %no_pool, label %loop, label %pooled
pooled:
  %run = load ptr, ptr %pool
  %result = tail call i32 %run(ptr %pool, ptr %kernel, ptr %bindings, i32 %items, i32 %slots)
  ret i32 %result
loop:
  %item = phi i32 [0, %entry], [%next, %loop]
  %wide_item = inttoptr i32 %item to ptr
  %status = call i32 %kernel(ptr %bindings, ptr %wide_item, ptr null)
  %next = add i32 %item, 1
  %more = icmp ult i32 %next, %items
  %fine = icmp eq i32 %status, 0
  %again = and i1 %more, %fine
  br i1 %again, label %loop, label %done
done:
  ret i32 %status
}
)";

constexpr std::string_view kRequireWorkspace = R"(  %missing = icmp eq ptr %workspace, null
  br i1 %missing, label %refuse, label %accept
refuse:
  ret i32 1
accept:
)";

// The bits that must be set in CPUID's leaves 1 and 7, and in XCR0, where the system says which
// registers it saves.
struct X86Bits {
  uint32_t leaf1_ecx = 0;
  uint32_t leaf7_ebx = 0;
  uint32_t xcr0 = 0;
};

X86Bits RequiredBits(const Isa& isa) {
  constexpr uint32_t kAvxAndXsave = 1U << 28 | 1U << 27;
  static const std::map<std::string, X86Bits> kBits = {{"sse4.2", {1U << 20}},
                                                       {"fma", {1U << 12}},
                                                       {"avx2", {kAvxAndXsave, 1U << 5, 0x06}},
                                                       {"avx512f", {0, 1U << 16, 0xe6}},
                                                       {"avx512dq", {0, 1U << 17}},
                                                       {"avx512bw", {0, 1U << 30}},
                                                       {"avx512vl", {0, 1U << 31}}};
  X86Bits all;
  for (const std::string& feature : Split(isa.features, ',')) {
    const X86Bits& bits = kBits.at(feature);
    all = {all.leaf1_ecx | bits.leaf1_ecx, all.leaf7_ebx | bits.leaf7_ebx, all.xcr0 | bits.xcr0};
  }
  return all;
}

// Only the system may read an ARMv7 processor's features, and it passes them on as AT_HWCAP.
std::string Armv7SupportedBody(const Isa& isa) {
  constexpr uint32_t kNeon = 1U << 12;
  constexpr uint32_t kVfp4 = 1U << 16;
  return fmt::format(R"(  %hwcap = call i32 @getauxval(i32 {0})
  %bits = and i32 %hwcap, {1}
  %has = icmp eq i32 %bits, {1}
  %answer = zext i1 %has to i32
  ret i32 %answer
)",
                     AT_HWCAP, kNeon | (isa.has_fma ? kVfp4 : 0));
}

// Each test guards the next: XGETBV faults without XSAVE, and leaf 7 may not exist.
std::string SupportedBody(const Isa& isa) {
  if (isa.arch == "aarch64") return "  ret i32 1\n";  // Every one has NEON.
  if (isa.arch == "armv7") return Armv7SupportedBody(isa);
  std::string body;
  int tests = 0;
  const auto require = [&](std::string_view instruction, int input, int output, uint32_t bits) {
    if (bits == 0) return;
    body += fmt::format(
        R"(  %all{0} = call {{i32, i32, i32, i32}} asm sideeffect "{1}", "={{ax}},={{bx}},={{cx}},={{dx}},0,2"(i32 {2}, i32 0)
  %word{0} = extractvalue {{i32, i32, i32, i32}} %all{0}, {3}
  %bits{0} = and i32 %word{0}, {4}
  %has{0} = icmp eq i32 %bits{0}, {4}
  br i1 %has{0}, label %passed{0}, label %no
passed{0}:
)",
        tests++, instruction, input, output, static_cast<int32_t>(bits));
  };
  const X86Bits bits = RequiredBits(isa);
  require("cpuid", 1, 2, bits.leaf1_ecx);
  require("xgetbv", 0, 0, bits.xcr0);
  require("cpuid", 7, 1, bits.leaf7_ebx);
  return body + "  ret i32 1\nno:\n  ret i32 0\n";
}

// An aarch64 image finds its constants by page, so it must start one.
std::string EmbedImages(const Program& program) {
  std::string text;
  const auto line = [&](const std::string& directive) {
    text += "module asm \"" + directive + "\"\n";
  };
  line(".pushsection .text");
  for (size_t i = 0; i < program.kernels.size(); ++i) {
    line(fmt::format(".balign 4096; image.{}:", i));
    std::string bytes;
    for (const uint8_t byte : program.kernels[i].image) bytes += fmt::format(",{}", byte);
    line(".byte " + bytes.substr(1));
  }
  line(".balign 64; .popsection");
  for (size_t i = 0; i < program.kernels.size(); ++i) {
    text += fmt::format("declare dso_local i32 @image.{}(ptr, ptr, ptr)\n", i);
  }
  return text;
}

// The argument that holds a buffer, and the buffer's offset within it.
using Place = std::pair<std::string, uint64_t>;

// The body of a function that runs the set-up steps, or the others.
std::string CallSteps(const Program& program, bool setup,
                      const std::map<std::string, Place>& places) {
  std::string body;
  std::string status = "0";
  for (size_t s = 0; s < program.steps.size(); ++s) {
    const fb::StepT& step = program.steps[s];
    if (step.setup != setup) continue;
    body += fmt::format("  %bindings{} = alloca ptr, i32 {}\n", s, step.bindings.size());
    for (size_t i = 0; i < step.bindings.size(); ++i) {
      const auto& [argument, offset] = places.at(program.buffers[step.bindings[i].buffer()].name);
      body += fmt::format(R"(  %address{0}.{1} = getelementptr i8, ptr %{2}, i64 {3}
  %entry{0}.{1} = getelementptr ptr, ptr %bindings{0}, i32 {1}
  store ptr %address{0}.{1}, ptr %entry{0}.{1}
)",
                          s, i, argument, offset + step.bindings[i].offset());
    }
    const std::string call =
        step.items == 1
            ? fmt::format("@image.{}(ptr %bindings{}, ptr null, ptr null)", step.kernel, s)
            : fmt::format("@run.step(ptr {}, ptr @image.{}, ptr %bindings{}, i32 {}, i32 {})",
                          setup ? "null" : "%pool", step.kernel, s, step.items, step.slots);
    body += fmt::format("  %own{0} = call i32 {1}\n  %status{0} = or i32 {2}, %own{0}\n", s, call,
                        status);
    status = fmt::format("%status{}", s);
  }
  return body + (setup ? "  ret void\n" : fmt::format("  ret i32 {}\n", status));
}

}  // namespace

std::string WriteEntryPoints(const ExportedKernel& kernel) {
  const Program& program = kernel.program;
  const Isa& isa = kernel.task.device.target.isa;
  std::string text = EmbedImages(program) + std::string(kRunStep) + "declare i32 @getauxval(i32)\n";
  const auto define = [&](std::string_view type, std::string_view suffix,
                          std::string_view parameters, const std::string& body) {
    text += fmt::format("define {} @{}{}({}) nounwind {{\n{}}}\n", type, kernel.symbol, suffix,
                        parameters, body);
  };
  const auto define_size = [&](std::string_view suffix, uint64_t bytes) {
    const std::string size_type = fmt::format("i{}", isa.pointer_bits);
    define(size_type, suffix, "", fmt::format("  ret {} {}\n", size_type, bytes));
  };

  std::map<std::string, Place> places;
  std::string parameters;
  int64_t workspace_bytes = 0;
  for (const fb::BufferT& buffer : program.buffers) {
    if (buffer.role == fb::Role::Scratch) {
      places[buffer.name] = {"workspace", workspace_bytes};
      workspace_bytes += RoundUp(static_cast<int64_t>(buffer.bytes), 64);
    } else if (buffer.role == fb::Role::Constant) {
      Require(buffer.name == kPackedWeight, "a constant has no place in the C interface");
      define_size("_weight_bytes", buffer.bytes);
      define("void", "_pack_weight", "ptr %weight, ptr %packed",
             CallSteps(program, true, {{"weight", {"weight", 0}}, {buffer.name, {"packed", 0}}}));
      places[buffer.name] = {"weight", 0};
    } else {
      places[buffer.name] = {buffer.name, 0};
      parameters += fmt::format("ptr %{}, ", buffer.name);
    }
  }
  define("i32", "_supported", "", SupportedBody(isa));
  define_size("_workspace_bytes", workspace_bytes);
  define("i32", "", parameters + "ptr %workspace, ptr %pool",
         (workspace_bytes > 0 ? std::string(kRequireWorkspace) : "") +
             CallSteps(program, false, places));
  return text;
}

}  // namespace tiletune
