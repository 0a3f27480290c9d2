#include <algorithm>
#include <set>

#include "agent/runtime/c_errors.h"
#include "agent/runtime/driver/turns.h"
#include "agent/runtime/gpu.h"
#include "agent/runtime/tiletune_runtime.h"
#include "common/text.h"
#include "proto/package.h"

namespace tiletune {
namespace {

Program Choose(Package package, const char* name) {
  if (name == nullptr && package.size() == 1) return std::move(package.begin()->second);
  if (name != nullptr && package.contains(name)) return std::move(package.at(name));
  std::vector<std::string> names;
  for (const auto& [known, program] : package) names.push_back(known);
  throw InputError("name one of the package's programs: {}", Join(names, ", "));
}

}  // namespace

// A program on a GPU of its own, which knows what it has been given.
class Session {
 public:
  Session(Program program, size_t gpu)
      : program_(std::move(program)),
        gpu_(OpenGpu(gpu)),
        pipelines_(std::make_shared<GpuPipelines>(CompilePipelines(gpu_, program_))),
        executable_(program_, pipelines_, std::vector<std::byte*>(program_.buffers.size()),
                    Allocate()) {}

  size_t Bytes(std::string_view name) const {
    const auto buffer = std::ranges::find(program_.buffers, name, &fb::BufferT::name);
    const bool is_public = buffer != program_.buffers.end() && buffer->role <= fb::Role::Output;
    return is_public ? buffer->bytes : 0;
  }

  void Write(const char* name, std::span<const std::byte> bytes) {
    const size_t index = Find(name, fb::Role::Input, bytes.size());
    OrThrow(TtWriteGpuBuffer(buffers_[index].get(), 0, bytes.data(), bytes.size()));
    written_.insert(index);
    for (const fb::StepT& step : program_.steps) {
      const bool reads_it = std::ranges::count(step.bindings, index, &fb::Binding::buffer) > 0;
      if (step.setup && reads_it) is_set_up_ = false;
    }
  }

  void Run() {
    for (size_t i = 0; i < buffers_.size(); ++i) {
      if (program_.buffers[i].role != fb::Role::Input || written_.contains(i)) continue;
      throw InputError("'{}' has no value; call tiletune_write first", program_.buffers[i].name);
    }
    has_output_ = false;
    if (!is_set_up_) executable_.RunShaders(/*setup=*/true, 1);
    is_set_up_ = true;
    executable_.RunShaders(/*setup=*/false, 1);
    has_output_ = true;
  }

  void Read(const char* name, std::span<std::byte> bytes) {
    const size_t index = Find(name, fb::Role::Output, bytes.size());
    if (!has_output_) throw InputError("'{}' has no value; call tiletune_run first", name);
    OrThrow(TtReadGpuBuffer(buffers_[index].get(), 0, bytes.data(), bytes.size()));
  }

 private:
  std::vector<TtGpuPlace> Allocate() {
    std::vector<TtGpuPlace> places;
    for (const fb::BufferT& buffer : program_.buffers) {
      const size_t bytes = InWholeWords(buffer.bytes);
      places.push_back({buffers_.emplace_back(MakeGpuBuffer(gpu_, bytes)).get(), 0, bytes});
    }
    return places;
  }

  size_t Find(const char* name, fb::Role role, size_t bytes) const {
    std::vector<std::string> names;
    for (size_t i = 0; i < buffers_.size(); ++i) {
      const fb::BufferT& buffer = program_.buffers[i];
      if (buffer.role != role) continue;
      names.push_back(buffer.name);
      if (name == nullptr || buffer.name != name) continue;
      if (buffer.bytes == bytes) return i;
      throw InputError("'{}' has {} bytes, not {}", name, buffer.bytes, bytes);
    }
    throw InputError("name one of the program's {}s: {}",
                     role == fb::Role::Input ? "input" : "output", Join(names, ", "));
  }

  Program program_;
  Gpu gpu_;
  std::shared_ptr<GpuPipelines> pipelines_;
  std::vector<GpuBuffer> buffers_;
  GpuExecutable executable_;
  std::set<size_t> written_;
  bool is_set_up_ = false;
  bool has_output_ = false;
};

}  // namespace tiletune

using tiletune::Given;
using tiletune::Guarded;

// NOLINTBEGIN(readability-identifier-naming): C's names.
struct tiletune_program {
  tiletune::Session session;
  TtTurns turns = TtMakeTurns(/*uses_gpu=*/true);

  // It is the calling thread's for as long as the result lasts.
  [[nodiscard]] auto TakeTurn() {
    tiletune::OrThrow(TtTakeTurn(&turns));
    return std::unique_ptr<TtTurns, void (*)(TtTurns*)>(&turns, TtEndTurn);
  }
};

tiletune_program* tiletune_open(const void* package, size_t bytes, const char* name, int gpu) {
  tiletune_program* program = nullptr;
  Guarded([&] {
    if (gpu < 0) throw tiletune::InputError("GPUs are counted from 0");
    const std::string_view file(&Given(static_cast<const char*>(package), "the package"), bytes);
    program = new tiletune_program{
        {tiletune::Choose(tiletune::ReadPackage(file), name), static_cast<size_t>(gpu)}};
  });
  return program;
}

void tiletune_close(tiletune_program* program) {
  if (program != nullptr && !TtHasLostItsGpu(&program->turns)) delete program;
}

size_t tiletune_bytes(const tiletune_program* program, const char* buffer) {
  return program == nullptr || buffer == nullptr ? 0 : program->session.Bytes(buffer);
}

int tiletune_write(tiletune_program* program, const char* input, const void* from, size_t bytes) {
  return Guarded([&] {
    const std::byte& first = Given(static_cast<const std::byte*>(from), "the source");
    const auto turn = Given(program, "the program").TakeTurn();
    program->session.Write(input, {&first, bytes});
  });
}

int tiletune_run(tiletune_program* program) {
  return Guarded([&] {
    const auto turn = Given(program, "the program").TakeTurn();
    program->session.Run();
  });
}

int tiletune_read(tiletune_program* program, const char* output, void* to, size_t bytes) {
  return Guarded([&] {
    std::byte& first = Given(static_cast<std::byte*>(to), "the destination");
    const auto turn = Given(program, "the program").TakeTurn();
    program->session.Read(output, {&first, bytes});
  });
}

const char* tiletune_version(void) { return TILETUNE_VERSION; }
// NOLINTEND(readability-identifier-naming)
