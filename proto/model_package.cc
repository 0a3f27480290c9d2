#include "proto/model_package.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "common/arithmetic.h"
#include "common/error.h"
#include "common/hash.h"
#include "common/text.h"
#include "proto/encoding.h"
#include "proto/package.h"

namespace tiletune {
namespace {

constexpr size_t kHashBytes = 32;

void ExpectSound(bool holds) {
  if (!holds) throw InputError("the package is damaged or cut short; copy or compile it again");
}

void CheckSizes(std::span<const uint32_t> sizes, size_t count, const Program& program) {
  ExpectSound(sizes.empty() || sizes.size() == count);
  for (const uint32_t size : sizes) ExpectSound(size < program.sizes.size());
}

void CheckShape(const fb::PortT& port, const Program& program) {
  double count = 1;
  for (const int64_t extent : port.shape)
    count *= extent < 0 ? NAN : std::max(static_cast<double>(extent), 1.0);
  ExpectSound(ElementOf(port) <= Element::kBool && count <= INT32_MAX);
  CheckSizes(port.sizes, port.shape.size(), program);
}

void CheckPorts(const std::vector<fb::PortT>& ports, fb::Role role, const Program& program) {
  int64_t bound = 0;
  for (const fb::PortT& port : ports) {
    CheckShape(port, program);
    if (BytesIn(port) == 0 && port.buffer == -1) continue;
    ExpectSound(port.buffer >= 0 && port.buffer < std::ssize(program.buffers));
    ExpectSound(program.buffers[port.buffer].role == role && !program.buffers[port.buffer].on_gpu &&
                (program.buffers[port.buffer].bytes == BytesIn(port) || !port.sizes.empty()));
    ExpectSound(std::ranges::count(ports, port.buffer, &fb::PortT::buffer) == 1);
    ++bound;
  }
  ExpectSound(bound == std::ranges::count(program.buffers, role, &fb::BufferT::role));
}

void Check(const PackagedModel& m) {
  const std::vector<fb::BufferT>& buffers = m.program.buffers;
  Validate(m.program);
  ExpectSound(m.program.arch != kGpuArch &&
              std::ranges::none_of(m.program.steps, &fb::StepT::setup));
  ExpectSound(m.model.cpu != nullptr && (m.model.gpu != nullptr || !IsMixed(m.program)));
  CheckPorts(m.model.inputs, fb::Role::Input, m.program);
  CheckPorts(m.model.outputs, fb::Role::Output, m.program);
  std::vector<bool> is_stored(buffers.size());
  for (const fb::StoredT& stored : m.model.constants) {
    ExpectSound(stored.buffer < buffers.size() && stored.offset % kConstantAlignment == 0);
    ExpectSound(stored.offset <= m.constants.size() &&
                buffers[stored.buffer].bytes <= m.constants.size() - stored.offset);
    is_stored[stored.buffer] = true;
  }
  for (size_t i = 0; i < buffers.size(); ++i)
    ExpectSound(is_stored[i] == (buffers[i].role == fb::Role::Constant));
  ExpectSound(m.model.layers.size() == m.program.steps.size() && m.model.threads > 0);
  for (size_t i = 0; const fb::LayerT& layer : m.model.layers) {
    const fb::StepT& step = m.program.steps[i++];
    const bool has_result = layer.result < step.bindings.size();
    ExpectSound(has_result == (!IsJump(step) && step.engine != fb::Engine::Measure) &&
                layer.repeats >= 0);
    CheckSizes(layer.sizes, 3, m.program);
  }
  for (const fb::StateT& state : m.model.states) {
    ExpectSound(state.input != nullptr);
    CheckShape(*state.input, m.program);
  }
}

class PackageWriter {
 public:
  explicit PackageWriter(bool has_several) : constants_(has_several) {}

  void Add(const PackagedModel& model) {
    fb::NamedProgramT& entry = file_.programs.emplace_back();
    entry.name = model.name;
    if (NeedsFormat5(model.program)) file_.version = kNewestPackageVersion;
    entry.program = std::make_unique<Program>(model.program);
    entry.hash = HashOf(model.program);
    entry.model = std::make_unique<fb::ModelT>(model.model);
    for (fb::StoredT& stored : entry.model->constants)
      stored.offset = constants_.Store(model.BytesOf(stored));
    file_.constant_bytes = constants_.bytes();

    for (const fb::KernelT& kernel : std::exchange(entry.program->kernels, {})) {
      const auto [place, is_new] = kernels_.try_emplace(DigestOf(Encode(kernel)), kernels_.size());
      if (is_new) file_.kernels.push_back(kernel);
      entry.kernels.push_back(place->second);
    }
  }

  void Finish(const Sink& sink) const {
    sink(HashOfPieces([&](const Sink& hash) {
      const auto write = [&](std::string_view piece) {
        hash(piece);
        sink(piece);
      };
      std::string head = Encode(file_, kPackageIdentifier);
      head.resize(RoundUp(std::ssize(head), kConstantAlignment));
      write(head);
      constants_.Write(write);
    }));
  }

 private:
  ConstantPool constants_;
  fb::PackageT file_{.version = kPlainPackageVersion};
  std::map<Digest, uint32_t> kernels_;
};

}  // namespace

uint64_t ConstantPool::Store(std::string_view constant) {
  const auto [place, is_new] = offsets_.try_emplace(
      may_repeat_ ? DigestOf(constant)
                  : Digest(reinterpret_cast<uintptr_t>(constant.data()), constant.size()),
      RoundUp(static_cast<int64_t>(end_), kConstantAlignment));
  if (is_new) {
    pieces_.emplace_back(place->second, constant);
    end_ = place->second + constant.size();
  }
  return place->second;
}

void ConstantPool::Write(const Sink& sink) const {
  for (uint64_t end = start_; const auto& [offset, constant] : pieces_) {
    sink(std::string(offset - end, 0));
    sink(constant);
    end = offset + constant.size();
  }
}

void WriteModelPackage(std::span<const PackagedModel> models, const Sink& sink) {
  PackageWriter writer(models.size() > 1);
  for (const PackagedModel& model : models) writer.Add(model);
  writer.Finish(sink);
}

std::string WriteModelPackage(std::span<const PackagedModel> models) {
  std::string bytes;
  WriteModelPackage(models, [&](std::string_view piece) { bytes += piece; });
  return bytes;
}

std::string DescribeStatus(const PackagedModel& package, int status) {
  const fb::ModelT& model = package.model;
  if (status <= kOutOfBounds && kOutOfBounds - status < std::ssize(package.program.symbols)) {
    const fb::SymbolT& symbol = package.program.symbols[kOutOfBounds - status];
    return fmt::format(
        "these inputs take the dimension '{}' outside {}..{}, which the model was compiled for",
        symbol.name, symbol.low, symbol.high);
  }
  if (status > 0 && status <= std::ssize(model.faults)) return model.faults[status - 1];
  if (status == kOutOfTime) return "a loop has not ended within the time limit";
  return fmt::format("a kernel returned status {}", status);
}

std::optional<size_t> SymbolOf(const Program& program, const fb::PortT& input, size_t axis) {
  if (input.sizes.empty() || program.sizes[input.sizes[axis]].op() != fb::SizeOp::Symbol)
    return std::nullopt;
  return program.sizes[input.sizes[axis]].a();
}

const char* NameOfAxis(const Program& program, const fb::PortT& port, size_t axis) {
  if (port.sizes.empty() || program.sizes[port.sizes[axis]].op() == fb::SizeOp::Constant)
    return nullptr;
  const std::optional<size_t> symbol = SymbolOf(program, port, axis);
  return symbol ? program.symbols[*symbol].name.c_str() : "";
}

std::vector<bool> FindForeseen(const PackagedModel& package) {
  std::set<size_t> given;
  for (const fb::PortT& port : package.model.inputs) {
    for (size_t axis = 0; axis < port.shape.size(); ++axis) {
      if (const std::optional<size_t> symbol = SymbolOf(package.program, port, axis))
        given.insert(*symbol);
    }
  }
  std::vector<bool> is_foreseen;
  for (const fb::Size& size : package.program.sizes) {
    const auto [a, b] = std::pair<size_t, size_t>(size.a(), size.b());
    is_foreseen.push_back(size.op() == fb::SizeOp::Symbol ? given.contains(a)
                                                          : size.op() == fb::SizeOp::Constant ||
                                                                (is_foreseen[a] && is_foreseen[b]));
  }
  return is_foreseen;
}

std::vector<PackagedModel> ReadModelPackage(std::string_view bytes) {
  CheckIsPackage(bytes);
  const std::string_view hashed =
      bytes.substr(0, bytes.size() - std::min(bytes.size(), kHashBytes));
  const bool is_whole = Hash(hashed) == bytes.substr(hashed.size());
  std::optional<fb::PackageT> file =
      Decode<fb::PackageT>(bytes.substr(0, FLATBUFFERS_MAX_BUFFER_SIZE - 1));
  ExpectSound(file.has_value());
  if (is_whole) CheckPackageVersion(file->version);
  if (file->version <= kKernelPackageVersion && file->constant_bytes == 0 &&
      !file->programs.empty() && !file->programs[0].model)
    throw InputError(
        "the package holds kernels for a GPU, and no model; make one with model compile");
  ExpectSound(is_whole && file->constant_bytes <= hashed.size());
  const size_t start = hashed.size() - file->constant_bytes;
  ExpectSound(start % kConstantAlignment == 0);

  std::vector<PackagedModel> models;
  for (fb::NamedProgramT& entry : file->programs) {
    ExpectSound(entry.model != nullptr);
    for (const uint32_t kernel : entry.kernels) {
      ExpectSound(kernel < file->kernels.size());
      entry.program->kernels.push_back(file->kernels[kernel]);
    }
    models.push_back(
        {entry.name, std::move(*entry.program), std::move(*entry.model), hashed.substr(start)});
    Check(models.back());
  }
  ExpectSound(!models.empty());
  return models;
}

std::vector<PackagedModel> BuildsOf(std::vector<PackagedModel> models, const char* name) {
  std::vector<std::string> names;
  for (const PackagedModel& model : models) {
    if (std::ranges::count(names, model.name) == 0) names.push_back(model.name);
  }
  if (name == nullptr && names.size() == 1) return models;
  std::erase_if(models, [&](const PackagedModel& m) { return name == nullptr || m.name != name; });
  if (models.empty()) throw InputError("name one of the package's models: {}", Join(names, ", "));
  return models;
}

}  // namespace tiletune
