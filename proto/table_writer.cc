#include "proto/table_writer.h"

#include "common/arm_cores.h"
#include "common/features.h"
#include "common/overloaded.h"
#include "proto/tables/failure.h"

namespace tiletune {
namespace {

static_assert(static_cast<int>(fb::SizeOp::MAX) == kTtMax &&
              static_cast<int>(fb::Role::MAX) == kTtState &&
              static_cast<int>(fb::Engine::MAX) == kTtMeasure);

Fields WordsOf(const std::vector<uint32_t>& numbers) { return {numbers.begin(), numbers.end()}; }

Fields SizeRow(const fb::Size& size) {
  if (size.op() != fb::SizeOp::Constant) return StructOf<TtSize>(size.op(), size.a(), size.b());
  return StructOf<TtSize>(size.op(), static_cast<int32_t>(size.a()), size.a() >> 32);
}

Fields StepRow(const Program& program, const fb::StepT& step) {
  Fields bindings;
  for (size_t i = 0; const fb::Binding& binding : step.bindings) {
    Append(bindings, StructOf<TtBinding>(binding.buffer(), binding.offset(),
                                         step.spans.empty() ? 0 : step.spans[i++]));
  }
  return StructOf<TtStep>(EngineOf(program, step), step.kernel, step.items, step.slots, step.passes,
                          step.setup, step.target, step.count, step.bindings.size(),
                          std::move(bindings), step.symbols.size(), WordsOf(step.symbols),
                          step.workgroups.size(), WordsOf(step.workgroups));
}

Fields KernelRows(const Program& program) {
  Fields images(program.kernels.size());
  for (const fb::StepT& step : program.steps) {
    if (!HasKernel(step)) continue;
    const std::vector<uint8_t>& image = program.kernels[step.kernel].image;
    const bool is_shader = EngineOf(program, step) == fb::Engine::Gpu;
    if (std::holds_alternative<int64_t>(images[step.kernel])) {
      images[step.kernel] = is_shader ? Field(Data{BytesOf(image)}) : Field(Image(image));
    } else if (std::holds_alternative<Data>(images[step.kernel]) != is_shader) {
      throw InputError("malformed program: a kernel is for both a CPU and a GPU");
    }
  }
  size_t next = 0;
  return ArrayOf(program.kernels, [&](const fb::KernelT& kernel) {
    return StructOf<TtKernel>(kernel.name, images[next++], kernel.image.size());
  });
}

// A feature that is not in the table is lacked, but for aarch64's NEON, which Linux requires.
Fields FeatureRows(std::string_view arch, const std::vector<std::string>& names) {
  return ArrayOf(names, [&](const std::string& name) {
    constexpr Feature kAsimd{.word = kHwcap, .bit = 1};
    const Feature* const known =
        arch == "aarch64" && name == "neon" ? &kAsimd : FindFeature(arch, name);
    return StructOf<TtFeature>(name, known != nullptr ? known->word : -1,
                               known != nullptr ? known->bit : 0);
  });
}

Fields FaultRows(const PackagedModel& build) {
  std::vector<int> statuses = {kOutOfTime};
  for (int i = 0; i < std::ssize(build.model.faults); ++i) statuses.push_back(i + 1);
  for (int i = 0; i < std::ssize(build.program.symbols); ++i) statuses.push_back(kOutOfBounds - i);
  return ArrayOf(statuses, [&](int status) {
    return StructOf<TtFault>(status, DescribeStatus(build, status));
  });
}

}  // namespace

Fields IdList(const std::vector<uint32_t>& ids) {
  Fields list = WordsOf(ids);
  list.emplace_back(0);
  return list;
}

Fields TtFormulasOf(const Program& program) {
  const auto symbol = [](const fb::SymbolT& s) {
    return StructOf<TtSymbol>(s.name, s.low, s.high, s.first, s.next, s.is_length);
  };
  const auto carry = [](const fb::Carry& c) { return StructOf<TtCarry>(c.read(), c.written()); };
  return StructOf<TtFormulas>(program.symbols.size(), ArrayOf(program.symbols, symbol),
                              program.sizes.size(), ArrayOf(program.sizes, SizeRow),
                              program.carries.size(), ArrayOf(program.carries, carry));
}

Fields TtProgramOf(const Program& program, std::span<const fb::StoredT> constants) {
  std::vector<uint64_t> offsets(program.buffers.size());
  for (const fb::StoredT& stored : constants) offsets[stored.buffer] = stored.offset;
  const auto buffer = [&](const fb::BufferT& b) {
    return StructOf<TtBuffer>(b.role, b.bytes, b.on_gpu || program.arch == kGpuArch,
                              offsets[&b - program.buffers.data()]);
  };
  Fields fields = TtFormulasOf(program);
  Append(fields, {std::ssize(program.buffers), ArrayOf(program.buffers, buffer),
                  std::ssize(program.kernels), KernelRows(program), std::ssize(program.steps),
                  ArrayOf(program.steps, std::bind_front(StepRow, std::cref(program))),
                  static_cast<int64_t>(std::min(program.submit_seconds, 1.0) * 1e9)});
  return fields;
}

Fields TtGpuNeedsOf(const Program& program) {
  uint32_t threads = 0;
  uint32_t shared_bytes = 0;
  size_t buffers = 0;
  uint64_t buffer_bytes = 0;
  uint64_t offset_bits = 0;
  for (const fb::StepT& step : program.steps) {
    if (EngineOf(program, step) != fb::Engine::Gpu) continue;
    threads = std::max(threads, program.kernels[step.kernel].threads);
    shared_bytes = std::max(shared_bytes, program.kernels[step.kernel].shared_bytes);
    buffers = std::max(buffers, step.bindings.size());
    for (size_t i = 0; i < step.bindings.size(); ++i) {
      buffer_bytes = std::max(buffer_bytes, SpanOf(program, step, i));
      offset_bits |= step.bindings[i].offset();
    }
  }
  const auto& features = program.arch == kGpuArch ? program.features : program.gpu_features;
  return StructOf<TtGpuNeeds>(features.size(), FeatureRows(kGpuArch, features), threads,
                              shared_bytes, buffers, buffer_bytes, offset_bits);
}

Fields TtTargetOf(const PackagedModel& build) {
  using Ids = std::vector<uint32_t>;
  const auto& [name, program, model, constants] = build;
  const Ids own = model.cpu != nullptr ? model.cpu->core_ids : Ids();
  const Ids little = InOrderCoreIds();
  const bool is_arm = program.arch == "aarch64";
  const bool is_little = is_arm && std::ranges::find_first_of(own, little) != own.end();
  Fields fields = {model.device,
                   program.arch,
                   std::ssize(program.features),
                   FeatureRows(program.arch, program.features),
                   model.threads,
                   IdList(own),
                   IdList(is_little ? little : Ids()),
                   IdList(is_arm && program.features.size() > 1 ? EarlyCoreIds() : Ids()),
                   IsMixed(program) ? Field(model.gpu->name) : Field()};
  Append(fields, TtGpuNeedsOf(program));
  return fields;
}

Fields TtPortsOf(const PackagedModel& build, const std::vector<fb::PortT>& ports) {
  const std::vector<bool> is_foreseen = FindForeseen(build);
  const auto row_of = [&](const fb::PortT& port) {
    Fields axes;
    for (size_t axis = 0; axis < port.shape.size(); ++axis) {
      const int64_t size = port.sizes.empty() ? -1 : int64_t{port.sizes[axis]};
      const std::optional<size_t> symbol = SymbolOf(build.program, port, axis);
      const char* const name = NameOfAxis(build.program, port, axis);
      Append(axes,
             StructOf<TtAxis>(port.shape[axis], size, symbol ? static_cast<int64_t>(*symbol) : -1,
                              size < 0 || is_foreseen[size],
                              name != nullptr ? Field(std::string(name)) : Field()));
    }
    const ElementTraits& element = TraitsOf(ElementOf(port));
    return StructOf<TtPort>(port.name, port.description, std::string(element.name), element.bytes,
                            port.buffer, port.shape.size(), std::move(axes));
  };
  return StructOf<TtPorts>(ports.size(), ArrayOf(ports, row_of));
}

Fields TtBuildOf(const PackagedModel& build) {
  Fields fields = {TtTargetOf(build), TtProgramOf(build.program, build.model.constants),
                   build.model.description};
  Append(fields, TtPortsOf(build, build.model.inputs));
  Append(fields, TtPortsOf(build, build.model.outputs));
  const Fields faults = FaultRows(build);
  Append(fields, {std::ssize(faults) / 2, faults});
  return fields;
}

TtWord Tables::Place(const Field& field, const MapImage& map) {
  const auto address = [](const void* pointer) { return reinterpret_cast<TtWord>(pointer); };
  return std::visit(
      Overloaded{
          [](int64_t number) { return static_cast<TtWord>(number); },
          [&](const std::string& text) { return address(strings_.emplace_back(text).data()); },
          [&](Image image) { return address(map ? map(image) : nullptr); },
          [&](Data data) { return address(data.bytes.data()); },
          [&](const External& /*kernel*/) -> TtWord { ReportBug("only a library is linked"); },
          [&](const Fields& fields) {
            // The spare word gives an empty list an address too.
            std::vector<TtWord>& block = blocks_.emplace_back(fields.size() + 1);
            for (size_t i = 0; i < fields.size(); ++i) block[i] = Place(fields[i], map);
            return address(block.data());
          }},
      static_cast<const Field::variant&>(field));
}

void ThrowLastFailure() {
  if (TtLastCause() == kTtBadInput) throw InputError("{}", TtLastMessage());
  if (TtLastCause() == kTtShaderRefused) throw ShaderRefused("{}", TtLastMessage());
  throw JobError("{}", TtLastMessage());
}

}  // namespace tiletune
