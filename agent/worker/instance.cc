#include "agent/worker/instance.h"

#include <algorithm>
#include <cstring>

#include "common/error.h"

namespace tiletune {

Instance::Instance(Backend& backend, const Program& program, fb::Placement placement,
                   const FindOperand& find_operand)
    : declared_(program.buffers) {
  for (const fb::BufferT& buffer : program.buffers) {
    const bool is_operand = buffer.role == fb::Role::Input || buffer.role == fb::Role::Output;
    buffers_.push_back(is_operand ? find_operand(buffer) : backend.Allocate(buffer, placement));
  }
  loaded_ = backend.Load(program, buffers_);
  ClearState();
}

void Instance::ClearState() const {
  for (size_t i = 0; i < buffers_.size(); ++i) {
    if (declared_[i].role == fb::Role::State)
      buffers_[i]->Write([](std::span<std::byte> bytes) { std::ranges::fill(bytes, std::byte()); });
  }
}

void Instance::Setup() {
  setup_seconds_ = loaded_->Setup();
  for (size_t i = 0; i < buffers_.size(); ++i) {
    if (declared_[i].role == fb::Role::Constant) buffers_[i]->MakeReadOnly();
  }
}

double Instance::Run(int64_t calls, std::span<const std::string> cold_buffers) {
  constexpr int64_t kMaxColdCalls = 4;
  constexpr int64_t kMaxRestoredCalls = 16;
  std::vector<WatchedBuffer*> cold;
  for (size_t i = 0; i < buffers_.size(); ++i) {
    if (std::ranges::count(cold_buffers, declared_[i].name) > 0) cold.push_back(buffers_[i].get());
  }
  const bool restores = std::ranges::any_of(
      declared_, [](const fb::BufferT& buffer) { return buffer.restored_from >= 0; });
  const bool is_one_by_one = restores || !cold.empty();
  if (is_one_by_one) calls = std::min(calls, cold.empty() ? kMaxRestoredCalls : kMaxColdCalls);
  double seconds = is_one_by_one ? 0 : loaded_->Run(calls);
  for (int64_t call = 0; call < calls && is_one_by_one; ++call) {
    RestoreOutputs();
    for (WatchedBuffer* buffer : cold) buffer->Evict();
    seconds += loaded_->Run(1);
  }
  seconds /= static_cast<double>(calls);
  if (fastest_seconds_ == 0 || seconds < fastest_seconds_) fastest_seconds_ = seconds;
  return seconds;
}

void Instance::Rehearse() {
  RestoreOutputs();
  loaded_->Run(1);
}

void Instance::RestoreOutputs() const {
  for (size_t i = 0; i < buffers_.size(); ++i) {
    if (declared_[i].restored_from < 0) continue;
    const std::span<const std::byte> original = buffers_[declared_[i].restored_from]->Read();
    buffers_[i]->Write([&](std::span<std::byte> bytes) {
      std::memcpy(bytes.data(), original.data(), bytes.size());
    });
  }
}

void Instance::PoisonOutputs() const {
  for (size_t i = 0; i < buffers_.size(); ++i) {
    if (declared_[i].role == fb::Role::Output) buffers_[i]->Poison();
  }
}

void Instance::Fill(std::byte fill) const {
  for (size_t i = 0; i < buffers_.size(); ++i) {
    if (declared_[i].role == fb::Role::Output || declared_[i].role == fb::Role::Scratch)
      buffers_[i]->Write([&](std::span<std::byte> bytes) { std::ranges::fill(bytes, fill); });
  }
}

bool Instance::has_outputs() const {
  return std::ranges::count(declared_, fb::Role::Output, &fb::BufferT::role) > 0;
}

std::span<const std::byte> Instance::Output(const std::string& name) const {
  for (size_t i = 0; i < buffers_.size(); ++i) {
    if (declared_[i].name == name && declared_[i].role == fb::Role::Output)
      return buffers_[i]->Read();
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
  const int32_t status = loaded_->status();
  if (status == 0) return std::nullopt;
  return Failure{Fault::kWrongResult, fmt::format("the kernel returned status {}", status)};
}

}  // namespace tiletune
