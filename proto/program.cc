#include "proto/program.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "common/error.h"
#include "common/hash.h"

namespace tiletune {
namespace {

constexpr uint64_t kMaxBufferBytes = uint64_t{1} << (sizeof(size_t) == 8 ? 46 : 31);
constexpr uint32_t kMaxItems = 1 << 30;

void Expect(bool holds, std::string_view otherwise) {
  if (!holds) throw InputError("malformed program: {}", otherwise);
}

void ValidateBindings(const Program& program, const fb::StepT& step) {
  Expect(step.spans.empty() || step.spans.size() == step.bindings.size(), "a binding has no span");
  size_t on_gpu = 0;
  for (size_t i = 0; i < step.bindings.size(); ++i) {
    const fb::Binding& binding = step.bindings[i];
    Expect(binding.buffer() < program.buffers.size(), "a binding names no buffer");
    const fb::BufferT& buffer = program.buffers[binding.buffer()];
    const uint64_t span = SpanOf(program, step, i);
    Expect(binding.offset() < buffer.bytes && span > 0 && span <= buffer.bytes - binding.offset(),
           "a binding lies outside its buffer");
    on_gpu += buffer.on_gpu ? 1 : 0;
  }
  if (step.engine == fb::Engine::Copy) {
    Expect(step.spans.size() == 2 && step.spans[0] == step.spans[1] && on_gpu == 1,
           "a copy is not between like parts of the two memories");
  } else {
    Expect(on_gpu == (step.engine == fb::Engine::Gpu ? step.bindings.size() : 0),
           "a step binds a buffer in the other memory");
  }
}

void ValidateSizes(const Program& program) {
  const auto is_size = [&](int slot) { return slot >= -1 && slot < std::ssize(program.sizes); };
  Expect(program.arch != kGpuArch || (program.sizes.empty() && program.symbols.empty()),
         "only a model can have sizes");
  for (const fb::SymbolT& s : program.symbols) {
    Expect(0 <= s.low && s.low <= s.first && s.first <= s.high && s.low <= s.usual &&
               s.usual <= s.high && s.high <= INT32_MAX && is_size(s.next),
           "a symbol is out of its bounds");
  }
  for (uint64_t i = 0; const fb::Size& size : program.sizes) {
    const auto [a, b] = std::pair<uint64_t, uint64_t>(size.a(), size.b());
    Expect(size.op() == fb::SizeOp::Symbol ? a < program.symbols.size()
                                           : size.op() == fb::SizeOp::Constant ||
                                                 (size.op() <= fb::SizeOp::MAX && a < i && b < i),
           "a size is not made of earlier ones");
    ++i;
  }
  for (const fb::BufferT& buffer : program.buffers) Expect(is_size(buffer.count), "no such size");
  for (const fb::StepT& step : program.steps) {
    Expect(is_size(step.count) &&
               (step.engine != fb::Engine::Gpu || step.symbols.size() <= kMaxShaderSymbols),
           "a step's sizes are unknown or too many");
    for (const uint32_t symbol : step.symbols)
      Expect(symbol < program.symbols.size(), "no such symbol");
  }
  for (const fb::Carry& carry : program.carries) {
    for (const uint32_t index : {carry.read(), carry.written()}) {
      Expect(index < program.buffers.size() && program.buffers[index].role == fb::Role::State &&
                 !program.buffers[index].on_gpu &&
                 program.buffers[index].bytes == program.buffers[carry.read()].bytes,
             "a carry is not between like buffers of state");
    }
  }
}

void ValidateControl(const Program& program, const fb::StepT& step) {
  Expect(program.arch != kGpuArch, "a step has an engine that it cannot have");
  Expect(step.bindings.size() == step.spans.size(), "a move or a jump lacks a binding's span");
  const std::vector<uint64_t>& spans = step.spans;
  if (step.engine == fb::Engine::Measure) {
    Expect(spans == std::vector<uint64_t>{8} && step.target < program.symbols.size(),
           "a measure has no value, or no symbol");
  } else if (IsJump(step)) {
    Expect(spans.size() == 1 && step.target <= program.steps.size() &&
               std::cmp_not_equal(step.target, &step - program.steps.data()),
           "a jump has no condition, or no other step as its target");
  } else {
    Expect(spans.size() == 2 ? spans[0] == spans[1] : spans.size() == 3 && spans[2] == 8,
           "a move is not between like parts");
  }
}

void ValidateLinkage(const Program& program, const fb::KernelT& kernel) {
  const fb::LinkageT& linkage = *kernel.linkage;
  Expect(program.steps.size() == 1 && program.steps[0].engine == fb::Engine::Cpu &&
             program.kernels.size() == 1 && program.arch != kGpuArch,
         "a kernel that is linked is not the only step");
  Expect(linkage.entry < kernel.image.size() &&
             kernel.image.size() <= linkage.data_offset / kLinkagePageBytes * kLinkagePageBytes &&
             linkage.data_offset + uint64_t{linkage.data.size()} <= linkage.end &&
             linkage.end <= kMaxLinkedBytes,
         "a kernel's code and data are out of order");
  const uint64_t word = program.arch == "armv7" ? 4 : 8;
  for (const fb::RelocationT& relocation : linkage.relocations) {
    Expect(relocation.offset >= linkage.data_offset && relocation.offset + word <= linkage.end,
           "a relocation lies outside the data");
  }
}

bool IsRestoredSoundly(const Program& program, const fb::BufferT& buffer) {
  if (buffer.restored_from < 0) return true;
  if (buffer.restored_from >= std::ssize(program.buffers)) return false;
  const fb::BufferT& original = program.buffers[buffer.restored_from];
  return buffer.role == fb::Role::Output && original.role == fb::Role::Input &&
         original.bytes == buffer.bytes;
}

bool HasSoundWorkgroups(const fb::StepT& step) {
  const auto fits = [](uint32_t count) { return count >= 1 && count <= kMaxWorkgroups; };
  return step.workgroups.empty() || (step.workgroups.size() == 3 && step.items == 1 &&
                                     std::ranges::all_of(step.workgroups, fits));
}

std::string Summarize(const fb::LinkageT& linkage) {
  std::string summary = fmt::format("@{},{},{}", linkage.entry, linkage.data_offset, linkage.end);
  for (const fb::RelocationT& r : linkage.relocations)
    summary += fmt::format(",{}={}+{}", r.offset, r.symbol, r.addend);
  return summary.append(linkage.data.begin(), linkage.data.end());
}

}  // namespace

bool HasJumps(const Program& program) { return std::ranges::any_of(program.steps, IsJump); }

bool HasState(const Program& program) {
  return std::ranges::count(program.buffers, fb::Role::State, &fb::BufferT::role) > 0;
}

bool NeedsFormat5(const Program& program) {
  return HasJumps(program) || HasState(program) || !program.symbols.empty();
}

bool IsMixed(const Program& program) {
  return program.arch != kGpuArch && std::ranges::any_of(program.buffers, &fb::BufferT::on_gpu);
}

uint64_t SpanOf(const Program& program, const fb::StepT& step, size_t binding) {
  if (!step.spans.empty() && (step.spans[binding] > 0 || program.arch != kGpuArch))
    return step.spans[binding];
  return program.buffers[step.bindings[binding].buffer()].bytes - step.bindings[binding].offset();
}

void Validate(const Program& program) {
  for (const fb::BufferT& buffer : program.buffers) {
    Expect(buffer.role <= fb::Role::MAX, "a buffer has an unknown role");
    Expect(buffer.bytes > 0 && buffer.bytes < kMaxBufferBytes, "a buffer is empty or too large");
    Expect(std::has_single_bit(buffer.alignment) && buffer.alignment <= 64,
           "an alignment is not a power of two up to 64");
    Expect(IsRestoredSoundly(program, buffer), "a buffer is restored from an unlike one");
  }
  for (const fb::KernelT& kernel : program.kernels) {
    Expect(!kernel.image.empty(), "empty kernel");
    if (kernel.linkage) ValidateLinkage(program, kernel);
  }
  Expect(program.submit_seconds >= 0, "its limit on a submission is negative");
  ValidateSizes(program);
  const bool is_mixed = IsMixed(program);
  for (const fb::StepT& step : program.steps) {
    Expect(step.engine <= fb::Engine::MAX && (is_mixed || IsOnHost(step)),
           "a step has an engine that it cannot have");
    Expect(!HasKernel(step) || step.kernel < program.kernels.size(), "a step names no kernel");
    Expect(step.items > 0 && step.items <= kMaxItems, "a step has no items or too many");
    Expect(step.slots > 0 && step.slots <= step.items, "a step has no slots or too many");
    Expect(step.passes == 1 || (step.passes > 1 && EngineOf(program, step) == fb::Engine::Gpu),
           "a step has no passes, or several on a CPU");
    Expect(!step.setup || !is_mixed, "a program with two memories has a set-up step");
    Expect(!step.setup || (HasKernel(step) && !HasJumps(program)),
           "a set-up step has no kernel, or is in a program with jumps");
    Expect(HasSoundWorkgroups(step), "a step's workgroups are out of range");
    ValidateBindings(program, step);
    if (IsOnHost(step) && !HasKernel(step)) ValidateControl(program, step);
  }
}

std::string HashOf(const Program& program) {
  // Not the hash of the encoding, which would change in the log whenever the schema grew.
  std::string summary = program.arch;
  for (const std::string& feature : program.features) summary += "+" + feature;
  for (const std::string& feature : program.gpu_features) summary += "+" + feature;
  if (program.submit_seconds > 0) summary += fmt::format("<{}", program.submit_seconds);
  for (const fb::BufferT& buffer : program.buffers) {
    summary += fmt::format(";{},{}{}", buffer.name, buffer.bytes, buffer.on_gpu ? "@gpu" : "");
  }
  for (const fb::SymbolT& s : program.symbols)
    summary += fmt::format(";{}..{}={}>{}", s.low, s.high, s.first, s.next);
  for (const fb::Size& s : program.sizes)
    summary += fmt::format(";{}{},{}", EnumNameSizeOp(s.op()), s.a(), s.b());
  for (const fb::StepT& step : program.steps) {
    summary += fmt::format(";{},{},{}", step.items, step.slots, step.setup);
    if (step.passes > 1) summary += fmt::format("*{}", step.passes);
    for (const fb::Binding& binding : step.bindings) {
      summary += fmt::format(",{}+{}", binding.buffer(), binding.offset());
    }
    for (const uint64_t span : step.spans) summary += fmt::format("#{}", span);
    if (IsJump(step)) summary += fmt::format("{}{}", EnumNameEngine(step.engine), step.target);
    if (step.count >= 0) summary += fmt::format("x{}", step.count);
    for (const uint32_t symbol : step.symbols) summary += fmt::format("${}", symbol);
    for (const uint32_t count : step.workgroups) summary += fmt::format("^{}", count);
    if (!HasKernel(step)) continue;
    const fb::KernelT& kernel = program.kernels.at(step.kernel);
    summary.append(kernel.image.begin(), kernel.image.end());
    if (kernel.linkage) summary += Summarize(*kernel.linkage);
  }
  return Hash(summary);
}

}  // namespace tiletune
