#include "tuner/export/program_calls.h"

#include <fmt/format.h>

#include <map>

#include "common/arithmetic.h"
#include "common/error.h"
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

// An aarch64 image finds its constants by page, so it must start one.
std::string EmbedImage(const std::string& label, const fb::KernelT& kernel) {
  return fmt::format(R"(module asm ".pushsection .text; .balign 4096; {0}:"
module asm ".byte {1}"
module asm ".balign 64; .popsection"
declare dso_local i32 @{0}(ptr, ptr, ptr)
)",
                     label, fmt::join(kernel.image, ","));
}

// The argument that holds a buffer, and the buffer's offset within it.
using Places = std::map<std::string, std::pair<std::string, uint64_t>>;

// A function that runs the set-up steps, or the others.
std::string DefineSteps(const std::string& name, const std::vector<std::string>& parameters,
                        const Program& program, bool setup, const Places& places) {
  std::string images;
  std::string body;
  std::string status = "0";
  for (size_t s = 0; s < program.steps.size(); ++s) {
    const fb::StepT& step = program.steps[s];
    if (step.setup != setup) continue;
    const std::string image = fmt::format("{}.step{}", name, s);
    images += EmbedImage(image, program.kernels[step.kernel]);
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
        step.items == 1 ? fmt::format("@{}(ptr %bindings{}, ptr null, ptr null)", image, s)
                        : fmt::format("@run.step(ptr {}, ptr @{}, ptr %bindings{}, i32 {}, i32 {})",
                                      setup ? "null" : "%pool", image, s, step.items, step.slots);
    body += fmt::format("  %own{0} = call i32 {1}\n  %status{0} = or i32 {2}, %own{0}\n", s, call,
                        status);
    status = fmt::format("%status{}", s);
  }
  return fmt::format("{}define internal {} @{}(ptr %{}) nounwind {{\n{}  ret {}\n}}\n", images,
                     setup ? "void" : "i32", name, fmt::join(parameters, ", ptr %"), body,
                     setup ? "void" : "i32 " + status);
}

int64_t RoomFor(const fb::BufferT& scratch) {
  return RoundUp(static_cast<int64_t>(scratch.bytes), 64);
}

}  // namespace

std::string_view StepRunner() { return kRunStep; }

std::vector<std::string> OperandNames(const Program& program) {
  std::vector<std::string> names;
  for (const fb::BufferT& buffer : program.buffers) {
    if (buffer.role == fb::Role::Input || buffer.role == fb::Role::Output)
      names.push_back(buffer.name);
  }
  return names;
}

int64_t WorkspaceBytes(const Program& program) {
  int64_t bytes = 0;
  for (const fb::BufferT& buffer : program.buffers) {
    if (buffer.role == fb::Role::Scratch) bytes += RoomFor(buffer);
  }
  return bytes;
}

int64_t PackedWeightBytes(const Program& program) {
  for (const fb::BufferT& buffer : program.buffers) {
    if (buffer.role != fb::Role::Constant) continue;
    Require(buffer.name == kPackedWeight, "a constant has no place in the C interface");
    return static_cast<int64_t>(buffer.bytes);
  }
  return 0;
}

std::string DefineCall(const std::string& name, const Program& program) {
  std::vector<std::string> parameters = OperandNames(program);
  Places places = {{kPackedWeight, {"weight", 0}}};
  for (const std::string& operand : parameters) places[operand] = {operand, 0};
  int64_t offset = 0;
  for (const fb::BufferT& buffer : program.buffers) {
    if (buffer.role != fb::Role::Scratch) continue;
    places[buffer.name] = {"workspace", offset};
    offset += RoomFor(buffer);
  }
  parameters.insert(parameters.end(), {"workspace", "pool"});
  return DefineSteps(name, parameters, program, false, places);
}

std::string DefinePacking(const std::string& name, const Program& program) {
  return DefineSteps(name, {"weight", "packed"}, program, true,
                     {{"weight", {"weight", 0}}, {kPackedWeight, {"packed", 0}}});
}

}  // namespace tiletune
