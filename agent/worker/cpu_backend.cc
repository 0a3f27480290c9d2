#include "agent/worker/cpu_backend.h"

#include "agent/runtime/executable.h"
#include "agent/worker/guarded_buffer.h"
#include "agent/worker/linked_program.h"
#include "common/clock.h"
#include "common/error.h"
#include "common/isolated_cores.h"

namespace tiletune {
namespace {

class CpuProgram final : public LoadedProgram {
 public:
  // The pool may be replaced between runs.
  CpuProgram(const Program& program, std::span<std::byte* const> buffers, const Pool& pool)
      : executable_(program, buffers), pool_(pool) {}

  double Setup() override {
    const Stopwatch stopwatch;
    Note(TtRunSetup(executable_.runner(), pool_.get()));
    return stopwatch.Seconds();
  }

  double Run(int64_t calls) override {
    tiletune_pool* const pool = pool_.get();
    const TtWord steps = executable_.steps();
    const Stopwatch stopwatch;
    for (int64_t call = 0; call < calls; ++call)
      Note(TtRunOnHost(executable_.runner(), 0, steps, pool).status);
    return stopwatch.Seconds();
  }

  double RunStep(size_t& step) override {
    const Stopwatch stopwatch;
    const auto first = static_cast<TtWord>(step);
    const auto [outcome, next] = TtRunOnHost(executable_.runner(), first, first + 1, pool_.get());
    Note(outcome);
    step = outcome == 0 ? next : SIZE_MAX;
    return stopwatch.Seconds();
  }

  Executable* host() override { return &executable_; }

 private:
  Executable executable_;
  const Pool& pool_;
};

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(std::function<void()> heartbeat) : heartbeat_(std::move(heartbeat)) {}

  void Begin(const Job& job) override {
    heat_ = job.timing ? job.timing->heat : 0;
    if (!pool_ || job.cores != cores_ || !IsPinned()) StartPool(job);
    // Or a short check might end before the other threads woke, and miss a fault in their scratch.
    tiletune_pool_use_every_thread(pool_.get(), job.stream ? 0 : 1);
  }

  void BeginTiming() override { tiletune_pool_use_every_thread(pool_.get(), 0); }

  void Confirm() override {
    if (!IsPinned()) throw JobError("a thread was moved off its core, which may have gone offline");
  }

  SharedBuffer Allocate(const fb::BufferT& buffer, fb::Placement placement) override {
    return std::make_shared<GuardedBuffer>(buffer, placement, heat_);
  }

  std::unique_ptr<LoadedProgram> Load(const Program& program,
                                      std::span<const SharedBuffer> buffers) override {
    if (program.arch == kGpuArch || IsMixed(program))
      throw JobError("the program needs a GPU, but the job names none");
    std::vector<std::byte*> addresses;
    for (const SharedBuffer& buffer : buffers) {
      addresses.push_back(dynamic_cast<GuardedBuffer&>(*buffer).address());
    }
    if (!program.kernels.empty() && program.kernels.front().linkage)
      return LoadLinked(program, addresses);
    return std::make_unique<CpuProgram>(program, addresses, pool_);
  }

 private:
  void StartPool(const Job& job) {
    pool_.reset();
    int error = 0;
    const auto pin = [&] {
      heartbeat_();
      pool_.reset(tiletune_pool_create(static_cast<int>(job.cores.size()), job.cores.data()));
      error = errno;
      return pool_ != nullptr;
    };
    if (!pin() && !(error == EINVAL && WakeCores(pin))) {
      errno = error;
      throw JobError("cannot pin threads to the cores asked for ({}); they may be offline",
                     LastSystemError());
    }
    cores_ = job.cores;
  }

  bool IsPinned() const { return tiletune_pool_is_pinned(pool_.get()) != 0; }

  const std::function<void()> heartbeat_;
  uint32_t heat_ = 0;
  std::vector<int> cores_;
  Pool pool_{nullptr, tiletune_pool_destroy};
};

}  // namespace

std::unique_ptr<Backend> MakeCpuBackend(std::function<void()> heartbeat) {
  return std::make_unique<CpuBackend>(std::move(heartbeat));
}

}  // namespace tiletune
