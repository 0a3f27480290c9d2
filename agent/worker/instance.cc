#include "agent/worker/instance.h"

#include <algorithm>

#include "common/clock.h"
#include "common/error.h"

namespace tiletune {
namespace {

std::vector<Instance::SharedBuffer> Allocate(const Program& program, fb::Placement placement,
                                             const Instance::FindInput& find_input) {
  std::vector<Instance::SharedBuffer> buffers;
  for (const fb::BufferT& buffer : program.buffers) {
    buffers.push_back(buffer.role == fb::Role::Input
                          ? find_input(buffer)
                          : std::make_shared<GuardedBuffer>(buffer, placement));
  }
  return buffers;
}

std::vector<std::byte*> Addresses(const std::vector<Instance::SharedBuffer>& buffers) {
  std::vector<std::byte*> addresses;
  for (const auto& buffer : buffers) addresses.push_back(buffer->bytes().data());
  return addresses;
}

}  // namespace

Instance::Instance(const Program& program, fb::Placement placement, const FindInput& find_input)
    : declared_(program.buffers),
      buffers_(Allocate(program, placement, find_input)),
      executable_(program, Addresses(buffers_)) {}

void Instance::Setup(tiletune_pool* pool) {
  const Stopwatch stopwatch;
  status_ = executable_.Setup(pool);
  setup_seconds_ = stopwatch.Seconds();
  for (size_t i = 0; i < buffers_.size(); ++i) {
    if (declared_[i].role == fb::Role::Constant) buffers_[i]->MakeReadOnly();
  }
}

double Instance::Run(tiletune_pool* pool, int64_t calls) {
  int32_t status = 0;
  const Stopwatch stopwatch;
  for (int64_t call = 0; call < calls; ++call) status |= executable_.Run(pool);
  const double seconds = stopwatch.Seconds() / static_cast<double>(calls);
  if (fastest_seconds_ == 0 || seconds < fastest_seconds_) fastest_seconds_ = seconds;
  status_ |= status;
  return seconds;
}

void Instance::PoisonOutputs() const {
  for (size_t i = 0; i < buffers_.size(); ++i) {
    if (declared_[i].role == fb::Role::Output) std::ranges::fill(buffers_[i]->bytes(), kPoison);
  }
}

const GuardedBuffer& Instance::Output(const std::string& name) const {
  for (size_t i = 0; i < buffers_.size(); ++i) {
    if (declared_[i].name == name && declared_[i].role == fb::Role::Output) return *buffers_[i];
  }
  throw JobError("the program has no output named '{}'", name);
}

std::optional<std::string> Instance::Locate(const std::byte* address) const {
  for (const SharedBuffer& buffer : buffers_) {
    if (auto place = buffer->Locate(address)) return place;
  }
  return std::nullopt;
}

std::optional<Failure> Instance::FindMisconduct() const {
  for (const SharedBuffer& buffer : buffers_) {
    if (auto place = buffer->FindStrayWrite()) return Failure{Fault::kCrash, "wrote at " + *place};
  }
  if (status_ == 0) return std::nullopt;
  return Failure{Fault::kWrongResult, fmt::format("the kernel returned status {}", status_)};
}

}  // namespace tiletune
