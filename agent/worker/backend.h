// What checking and timing need of a CPU or a GPU.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "agent/runtime/executable.h"
#include "common/error.h"
#include "proto/job.h"

namespace tiletune {

// These make a float or a half a NaN, which spreads to any result that depends on it.
inline constexpr std::byte kPoison{0xff};

// A buffer that starts out poisoned, and knows of accesses around it.
class WatchedBuffer {
 public:
  virtual ~WatchedBuffer() = default;

  // `write` must set every byte.
  virtual void Write(const std::function<void(std::span<std::byte>)>& write) = 0;
  virtual void Poison() = 0;
  // Where the device can enforce it.
  virtual void MakeReadOnly() {}

  // Puts it out of the caches.
  virtual void Evict() = 0;

  // The bytes last until the next call.
  virtual std::span<const std::byte> Read() = 0;

  // Such as "12 bytes past the end of 'out'", for an address in the buffer or its guards.
  virtual std::optional<std::string> Locate(const std::byte* /*address*/) const {
    return std::nullopt;
  }

  // Where the poison around the buffer was overwritten, if it was.
  virtual std::optional<std::string> FindStrayWrite() = 0;
};

using SharedBuffer = std::shared_ptr<WatchedBuffer>;

// A place that is `offset` bytes from the start of a buffer, in words.
std::string DescribePlace(const std::string& buffer, int64_t bytes, int64_t offset);

class LoadedProgram {
 public:
  virtual ~LoadedProgram() = default;

  // These return the seconds that they took in all.
  virtual double Setup() = 0;
  virtual double Run(int64_t calls) = 0;

  // Only for a model. It leaves `step` at the one that comes next, and past the last if it fails.
  virtual double RunStep(size_t& /*step*/) { ReportBug("the program has no steps to time"); }
  virtual std::vector<double> submissions() const { return {}; }

  // Null for a program that is wholly for a GPU.
  virtual Executable* host() { return nullptr; }

  // Not 0 if any kernel has reported bad input.
  int32_t status() const { return status_; }
  void ForgetStatus() { status_ = 0; }

 protected:
  void Note(int32_t status) { status_ = status_ != 0 ? status_ : status; }

 private:
  int32_t status_ = 0;
};

// Everything here throws JobError when the device lets it down.
class Backend {
 public:
  virtual ~Backend() = default;

  // Called before anything else is asked for this job.
  virtual void Begin(const Job& job) = 0;

  // Called between a job's checks and its timing.
  virtual void BeginTiming() {}

  // Throws unless the job has had the device that it asked for, up to now.
  virtual void Confirm() {}

  virtual SharedBuffer Allocate(const fb::BufferT& buffer, fb::Placement placement) = 0;

  // The buffers are from Allocate, one for each of the program's, and must outlive the result.
  virtual std::unique_ptr<LoadedProgram> Load(const Program& program,
                                              std::span<const SharedBuffer> buffers) = 0;
};

}  // namespace tiletune
