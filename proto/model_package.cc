#include "proto/model_package.h"

#include <algorithm>
#include <cmath>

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
    ExpectSound(program.buffers[port.buffer].role == role &&
                program.buffers[port.buffer].bytes == BytesIn(port));
    ExpectSound(std::ranges::count(ports, port.buffer, &fb::PortT::buffer) == 1);
    ++bound;
  }
  ExpectSound(bound == std::ranges::count(program.buffers, role, &fb::BufferT::role));
}

void Check(const PackagedModel& m) {
  const std::vector<fb::BufferT>& buffers = m.program.buffers;
  Validate(m.program);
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
  for (size_t i = 0; i < m.model.layers.size(); ++i)
    ExpectSound(m.model.layers[i].result < m.program.steps[i].bindings.size());
}

}  // namespace

std::string WriteModelPackage(const PackagedModel& model) {
  fb::PackageT file{.version = kModelPackageVersion, .constant_bytes = model.constants.size()};
  fb::NamedProgramT& entry = file.programs.emplace_back();
  entry.name = model.name;
  entry.program = std::make_unique<Program>(model.program);
  entry.hash = HashOf(model.program);
  entry.model = std::make_unique<fb::ModelT>(model.model);
  std::string bytes = Encode(file, kPackageIdentifier);
  bytes.resize(RoundUp(std::ssize(bytes), kConstantAlignment));
  bytes.reserve(bytes.size() + model.constants.size() + kHashBytes);
  bytes += model.constants;
  bytes += Hash(bytes);
  return bytes;
}

std::string DescribeStatus(const fb::ModelT& model, int status) {
  if (status > 0 && status <= std::ssize(model.faults)) return model.faults[status - 1];
  return fmt::format("a kernel returned status {}", status);
}

PackagedModel ReadModelPackage(std::string_view bytes, const char* name) {
  CheckIsPackage(bytes);
  const std::string_view hashed =
      bytes.substr(0, bytes.size() - std::min(bytes.size(), kHashBytes));
  const bool is_whole = Hash(hashed) == bytes.substr(hashed.size());
  std::optional<fb::PackageT> file =
      Decode<fb::PackageT>(bytes.substr(0, FLATBUFFERS_MAX_BUFFER_SIZE - 1));
  ExpectSound(file.has_value());
  if (is_whole) CheckPackageVersion(file->version);
  if (file->version < kModelPackageVersion && file->constant_bytes == 0 &&
      !file->programs.empty() && !file->programs[0].model)
    throw InputError(
        "the package holds kernels for a GPU, and no model; make one with model compile");
  ExpectSound(is_whole && file->constant_bytes <= hashed.size());
  const size_t start = hashed.size() - file->constant_bytes;
  ExpectSound(start % kConstantAlignment == 0);

  std::vector<std::string> names;
  for (fb::NamedProgramT& entry : file->programs) {
    ExpectSound(entry.model != nullptr);
    names.push_back(entry.name);
    if (name == nullptr ? file->programs.size() > 1 : entry.name != name) continue;
    PackagedModel model{entry.name, std::move(*entry.program), std::move(*entry.model),
                        hashed.substr(start)};
    Check(model);
    return model;
  }
  throw InputError("name one of the package's models: {}", Join(names, ", "));
}

}  // namespace tiletune
