#include "tuner/export/row_loop.h"

#include <fmt/format.h>

#include "tuner/export/program_calls.h"
#include "tuner/export/row_plan.h"

namespace tiletune {
namespace {

constexpr std::string_view kLoop = R"(
@{name}.plan = private constant [{planned} x i16] [i16 {plan}]
@{name}.rows = private constant [{count} x {size}] [{rows}]

define internal i32 @{name}({size} %m, ptr %{parameters}, ptr %workspace, ptr %pool) nounwind {{
entry:
  %negative = icmp slt {size} %m, 0
  br i1 %negative, label %refuse, label %loop
refuse:
  ret i32 1
loop:
  %row = phi {size} [0, %entry], [%next, %called]
  %left = sub {size} %m, %row
  %finished = icmp eq {size} %left, 0
  br i1 %finished, label %done, label %choose
done:
  ret i32 0
choose:
  %many = icmp ugt {size} %left, {planned}
  %planned = select i1 %many, {size} {planned}, {size} %left
  %place = sub {size} %planned, 1
  %address = getelementptr i16, ptr @{name}.plan, {size} %place
  %first = load i16, ptr %address
{larger}{offsets}  switch i16 {kernel}, label %refuse [{cases}]
{calls}called:
  %status = phi i32 {statuses}
  %rows_address = getelementptr {size}, ptr @{name}.rows, i16 {kernel}
  %rows = load {size}, ptr %rows_address
  %next = add {size} %row, %rows
  %fine = icmp eq i32 %status, 0
  br i1 %fine, label %loop, label %failed
failed:
  ret i32 %status
}}
)";

// 0 for an operand that all rows share.
int64_t RowBytes(const Variant& variant, const std::string& operand) {
  const auto bytes = [&](size_t kernel) {
    const Program& program = variant.kernels[kernel].program;
    return std::ranges::find(program.buffers, operand, &fb::BufferT::name)->bytes;
  };
  const auto rows = [&](size_t kernel) { return variant.kernels[kernel].task.workload->Rows(); };
  return static_cast<int64_t>(bytes(1) - bytes(0)) / (rows(1) - rows(0));
}

}  // namespace

std::string DefineRowLoop(const std::string& name, const Variant& variant,
                          const std::set<int64_t>& named_sizes,
                          std::span<const std::string> callees) {
  const std::string size = fmt::format("i{}", variant.device().target.isa.pointer_bits);
  const std::vector<std::string> operands = OperandNames(variant.kernels[0].program);
  std::string offsets;
  std::string arguments;
  for (const std::string& operand : operands) {
    offsets += fmt::format("  %{0}.here = getelementptr [{1} x i8], ptr %{0}, {2} %row\n", operand,
                           RowBytes(variant, operand), size);
    arguments += fmt::format("ptr %{}.here, ", operand);
  }

  std::vector<RowKernel> kernels;
  std::vector<std::string> sizes;
  std::vector<std::string> statuses;
  std::string larger;
  std::string kernel = "%first";
  std::string cases;
  std::string calls;
  for (size_t i = 0; i < callees.size(); ++i) {
    const ExportedKernel& own = variant.kernels[i];
    const int64_t rows = own.task.workload->Rows();
    kernels.push_back({rows, own.record ? std::optional(own.record->time.seconds) : std::nullopt,
                       named_sizes.contains(rows)});
    sizes.push_back(fmt::format("{} {}", size, rows));
    cases += fmt::format("i16 {0}, label %call{0} ", i);
    calls += fmt::format(
        "call{0}:\n  %status{0} = call i32 @{1}({2}ptr %workspace, ptr %pool)\n  br label "
        "%called\n",
        i, callees[i], arguments);
    statuses.push_back(fmt::format("[%status{0}, %call{0}]", i));
    if (rows <= kPlannedRows) continue;
    // Of the kernels beyond the plan, the largest that fits.
    larger += fmt::format(R"(  %fits{0} = icmp uge {1} %left, {2}
  %kernel{0} = select i1 %fits{0}, i16 {0}, i16 {3}
)",
                          i, size, rows, kernel);
    kernel = fmt::format("%kernel{}", i);
  }

  using namespace fmt::literals;
  const std::vector<size_t> plan = PlanRows(kernels);
  return fmt::format(kLoop, "name"_a = name, "size"_a = size, "planned"_a = kPlannedRows,
                     "plan"_a = fmt::join(plan, ", i16 "), "count"_a = sizes.size(),
                     "rows"_a = fmt::join(sizes, ", "),
                     "parameters"_a = fmt::join(operands, ", ptr %"), "larger"_a = larger,
                     "offsets"_a = offsets, "kernel"_a = kernel, "cases"_a = cases,
                     "calls"_a = calls, "statuses"_a = fmt::join(statuses, ", "));
}

}  // namespace tiletune
