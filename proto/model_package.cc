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

void CheckPorts(const std::vector<fb::PortT>& ports, fb::Role role, const Program& program) {
  int64_t bound = 0;
  for (const fb::PortT& port : ports) {
    double count = 1;
    for (const int64_t extent : port.shape)
      count *= extent < 0 ? NAN : std::max(static_cast<double>(extent), 1.0);
    ExpectSound(ElementOf(port) <= Element::kBool && count <= INT32_MAX);
    if (BytesIn(port) == 0 && port.buffer == -1) continue;
    ExpectSound(port.buffer >= 0 && port.buffer < std::ssize(program.buffers));
    ExpectSound(program.buffers[port.buffer].role == role && !program.buffers[port.buffer].on_gpu &&
                program.buffers[port.buffer].bytes == BytesIn(port));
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
    ExpectSound(has_result == !IsJump(step) && layer.repeats >= 0);
  }
}

class PackageWriter {
 public:
  void Add(const PackagedModel& model) {
    fb::NamedProgramT& entry = file_.programs.emplace_back();
    entry.name = model.name;
    if (HasJumps(model.program)) file_.version = kNewestPackageVersion;
    entry.program = std::make_unique<Program>(model.program);
    entry.hash = HashOf(model.program);
    entry.model = std::make_unique<fb::ModelT>(model.model);
    for (fb::StoredT& stored : entry.model->constants) stored.offset = Store(model.BytesOf(stored));

    for (const fb::KernelT& kernel : std::exchange(entry.program->kernels, {})) {
      const auto [place, is_new] = kernels_.try_emplace(DigestOf(Encode(kernel)), kernels_.size());
      if (is_new) file_.kernels.push_back(kernel);
      entry.kernels.push_back(place->second);
    }
  }

  std::string Finish() const {
    std::string bytes = Encode(file_, kPackageIdentifier);
    const size_t start = RoundUp(std::ssize(bytes), kConstantAlignment);
    bytes.reserve(start + file_.constant_bytes + kHashBytes);
    for (const auto& [offset, constant] : pieces_) {
      bytes.resize(start + offset);
      bytes += constant;
    }
    bytes.resize(start + file_.constant_bytes);
    bytes += Hash(bytes);
    return bytes;
  }

 private:
  uint64_t Store(std::string_view constant) {
    const auto [place, is_new] = offsets_.try_emplace(
        DigestOf(constant),
        RoundUp(static_cast<int64_t>(file_.constant_bytes), kConstantAlignment));
    if (is_new) {
      pieces_.emplace_back(place->second, constant);
      file_.constant_bytes = place->second + constant.size();
    }
    return place->second;
  }

  fb::PackageT file_{.version = kJumplessPackageVersion};
  std::map<Digest, uint32_t> kernels_;
  std::map<Digest, uint64_t> offsets_;
  std::vector<std::pair<uint64_t, std::string_view>> pieces_;
};

}  // namespace

std::string WriteModelPackage(std::span<const PackagedModel> models) {
  PackageWriter writer;
  for (const PackagedModel& model : models) writer.Add(model);
  return writer.Finish();
}

std::string DescribeStatus(const fb::ModelT& model, int status) {
  if (status > 0 && status <= std::ssize(model.faults)) return model.faults[status - 1];
  if (status == kOutOfTime) return "a loop has not ended within the time limit";
  return fmt::format("a kernel returned status {}", status);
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
