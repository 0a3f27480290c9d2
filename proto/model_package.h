// A package that holds compiled models; see package.fbs.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "common/files.h"
#include "common/hash.h"
#include "common/tensor.h"
#include "proto/package_generated.h"
#include "proto/program.h"

namespace tiletune {

inline constexpr size_t kConstantAlignment = 64;

struct PackagedModel {
  std::string name;
  Program program;
  fb::ModelT model;
  // Where they were read from, or are to be written from. Other models' may lie among them.
  std::string_view constants;

  std::string_view BytesOf(const fb::StoredT& stored) const {
    return constants.substr(stored.offset, program.buffers[stored.buffer].bytes);
  }
};

// Constants end to end, each aligned, and each once.
class ConstantPool {
 public:
  // Unless `may_repeat`, they are all unlike, and need not be read to find that out.
  explicit ConstantPool(bool may_repeat, uint64_t start = 0)
      : may_repeat_(may_repeat), start_(start), end_(start) {}

  // Returns its offset. It must outlive the pool.
  uint64_t Store(std::string_view constant);
  // With those before the start.
  uint64_t bytes() const { return end_; }
  // From the start on.
  void Write(const Sink& sink) const;

 private:
  bool may_repeat_;
  uint64_t start_;
  uint64_t end_;
  std::map<Digest, uint64_t> offsets_;
  std::vector<std::pair<uint64_t, std::string_view>> pieces_;
};

// Equal constants and equal kernels are stored once.
std::string WriteModelPackage(std::span<const PackagedModel> models);
// The same in pieces, which refer to the models' own constants.
void WriteModelPackage(std::span<const PackagedModel> models, const Sink& sink);

// The bytes are aligned to 8. Throws InputError unless the package is whole and of a known version.
std::vector<PackagedModel> ReadModelPackage(std::string_view bytes);

// Of one model. `name` may be null if there is only one. Throws InputError, listing the names.
std::vector<PackagedModel> BuildsOf(std::vector<PackagedModel> models, const char* name);

// Why a run has ended with a status other than 0.
std::string DescribeStatus(const PackagedModel& package, int status);

// The number of the symbol that is this extent of an input, if it is not fixed.
std::optional<size_t> SymbolOf(const Program& program, const fb::PortT& input, size_t axis);
// Its dimension's name, "" if it is computed from others, or null if it is fixed.
const char* NameOfAxis(const Program& program, const fb::PortT& port, size_t axis);

// By size: whether the inputs' shapes are all that it hangs on.
std::vector<bool> FindForeseen(const PackagedModel& package);

inline Element ElementOf(const fb::PortT& port) { return static_cast<Element>(port.element); }

// Its name in the ONNX model.
inline const std::string& OnnxNameOf(const fb::PortT& port) {
  return port.tensor.empty() ? port.name : port.tensor;
}

inline size_t BytesIn(const fb::PortT& port) {
  return ElementCount(port.shape) * TraitsOf(ElementOf(port)).bytes;
}

}  // namespace tiletune
