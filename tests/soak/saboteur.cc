// A worker that spoils one program in sixteen, as a faulty compiler might. The audit knows them by
// their hashes.

#include <algorithm>

#include "agent/worker/cpu_backend.h"
#include "agent/worker/hello.h"
#include "agent/worker/last_words.h"
#include "agent/worker/runner.h"
#include "agent/worker/sandbox.h"
#include "common/text.h"

namespace tiletune {
namespace {

// Without its last step, a program would be the fastest of its search. A user's kernel is its only
// step, so it writes to its scratch buffer in place of its output.
void Spoil(Program& program) {
  if (program.kernels.back().linkage) {
    std::vector<fb::Binding>& bindings = program.steps.back().bindings;
    std::swap(bindings.at(1), bindings.at(2));
  } else {
    program.steps.pop_back();
  }
}

class Saboteur final : public Backend {
 public:
  void Begin(const Job& job) override { honest_->Begin(job); }
  void Confirm() override { honest_->Confirm(); }

  SharedBuffer Allocate(const fb::BufferT& buffer, fb::Placement placement) override {
    return honest_->Allocate(buffer, placement);
  }

  std::unique_ptr<LoadedProgram> Load(const Program& program,
                                      std::span<const SharedBuffer> buffers) override {
    const bool is_probe =
        std::ranges::count(program.buffers, fb::Role::Output, &fb::BufferT::role) == 0;
    Program loaded = program;
    if (!is_probe && HashOf(program).starts_with('0')) Spoil(loaded);
    return honest_->Load(loaded, buffers);
  }

 private:
  std::unique_ptr<Backend> honest_ = MakeCpuBackend();
};

void Serve(std::string_view memory_bytes) {
  Channel channel = Channel::ToParent();
  EnterSandbox(ParseInteger(memory_bytes).value());
  DaemonLink link(std::move(channel), DescribeCpu());
  InstallLastWords(link, /*for_gpu=*/false);
  Saboteur saboteur;
  Runner(link, saboteur).Serve();
}

}  // namespace
}  // namespace tiletune

int main(int argc, char** argv) try {
  tiletune::Serve(argv[argc - 1]);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "saboteur-worker: %s\n", error.what());
  return 1;
}
