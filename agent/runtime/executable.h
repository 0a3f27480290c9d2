// driver/runner.h for C++.
#pragma once

#include <deque>
#include <memory>
#include <span>

#include "agent/runtime/driver/runner.h"
#include "agent/runtime/mapping.h"
#include "proto/size_table.h"

namespace tiletune {

// As a Program spells it.
std::string_view HostArch();

// Throws JobError if its steps on the CPU are for another architecture.
void CheckRunsOnHost(const Program& program);

using Pool = std::unique_ptr<tiletune_pool, void (*)(tiletune_pool*)>;

// Tables whose kernels can be called. The shaders stay where the program has them.
class RunnableTables {
 public:
  // Throws JobError.
  template <typename Struct>
  const Struct* Add(const Fields& fields) {
    return tables_.Add<Struct>(fields, std::bind_front(&RunnableTables::MapImage, this));
  }

 private:
  const void* MapImage(Image image);

  Tables tables_;
  std::deque<Mapping> images_;
};

// A program with its code mapped and its buffers bound.
class Executable {
 public:
  // `buffers` has an address for each of the program's that is in the host's memory, and they must
  // outlive this object. Throws InputError for a malformed program, and JobError for one that
  // cannot run here.
  Executable(const Program& program, std::span<std::byte* const> buffers);
  ~Executable() { TtFreeRunner(&runner_); }

  TtRunner* runner() { return &runner_; }
  SizeTable& sizes() { return sizes_; }
  TtWord steps() const { return runner_.program->steps.count; }

 private:
  SizeTable sizes_;
  RunnableTables tables_;
  TtRunner runner_{};
};

}  // namespace tiletune
