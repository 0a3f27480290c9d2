#include "agent/worker/gpu_backend.h"

#include <algorithm>
#include <cstring>

#include "agent/runtime/gpu.h"
#include "agent/worker/band.h"
#include "agent/worker/guarded_buffer.h"
#include "agent/worker/residents.h"
#include "common/arithmetic.h"
#include "common/clock.h"

namespace tiletune {
namespace {

// A multiple of any GPU's alignment for bindings.
constexpr int64_t kBandBytes = 64 << 10;
constexpr uint32_t kPoisonWord = 0x01010101U * std::to_integer<uint32_t>(kPoison);

// Vulkan cannot flush a buffer from a cache, so it is pushed out by filling a larger one.
class Sweeper {
 public:
  explicit Sweeper(const Gpu& gpu) : gpu_(gpu) {}

  void Sweep() {
    const bool is_integrated =
        gpu_->physical->properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
    const int64_t bytes = int64_t{is_integrated ? 32 : 128} << 20;
    if (!buffer_) buffer_ = MakeGpuBuffer(gpu_, bytes);
    OrThrow(TtFillGpuBuffer(buffer_.get(), 0, bytes, kPoisonWord));
  }

 private:
  const Gpu& gpu_;
  GpuBuffer buffer_;
};

// A GPU has no guard pages to offer, so the buffer lies between two bands of poison. The second is
// bound with it, or a driver that checks bounds would hide an overrun.
class BandedBuffer final : public WatchedBuffer {
 public:
  BandedBuffer(const Gpu& gpu, Sweeper& sweeper, const fb::BufferT& buffer)
      : sweeper_(sweeper),
        name_(buffer.name),
        is_watched_(buffer.is_watched),
        bytes_(static_cast<int64_t>(buffer.bytes)),
        whole_bytes_(RoundUp(bytes_, sizeof kPoisonWord) + 2 * kBandBytes),
        buffer_(MakeGpuBuffer(gpu, whole_bytes_)) {
    Poison();
  }

  TtGpuPlace place() const {
    return {buffer_.get(), kBandBytes, static_cast<size_t>(whole_bytes_ - kBandBytes)};
  }

  void Write(const std::function<void(std::span<std::byte>)>& write) override {
    std::vector<std::byte> bytes(bytes_);
    write(bytes);
    OrThrow(TtWriteGpuBuffer(buffer_.get(), kBandBytes, bytes.data(), bytes.size()));
    TtDropStaging(buffer_.get());
  }

  // A GPU fills whole words, so a last, partial one is as the band.
  void Poison() override {
    OrThrow(TtFillGpuBuffer(buffer_.get(), 0, whole_bytes_, band_.word()));
    if (const size_t bytes = bytes_ - bytes_ % sizeof kPoisonWord; bytes > 0)
      OrThrow(TtFillGpuBuffer(buffer_.get(), kBandBytes, bytes, kPoisonWord));
  }

  void MakeReadOnly() override {
    if (!is_watched_) return;
    Read();
    original_ = copy_;
  }

  void Evict() override { sweeper_.Sweep(); }

  std::span<const std::byte> Read() override {
    copy_.resize(bytes_);
    OrThrow(TtReadGpuBuffer(buffer_.get(), kBandBytes, copy_.data(), copy_.size()));
    return copy_;
  }

  std::optional<std::string> FindStrayWrite() override {
    std::vector<std::byte> band(kBandBytes);
    for (const int64_t start : {-kBandBytes, bytes_}) {
      OrThrow(TtReadGpuBuffer(buffer_.get(), kBandBytes + start, band.data(), band.size()));
      if (const auto written = band_.FindChange(band, start))
        return DescribePlace(name_, bytes_, *written);
    }
    if (original_.empty() || std::memcmp(Read().data(), original_.data(), bytes_) == 0)
      return std::nullopt;
    return DescribePlace(name_, bytes_,
                         std::ranges::mismatch(copy_, original_).in1 - copy_.begin());
  }

 private:
  Sweeper& sweeper_;
  std::string name_;
  bool is_watched_;
  int64_t bytes_;
  int64_t whole_bytes_;
  Band band_;
  GpuBuffer buffer_;
  std::vector<std::byte> copy_;
  std::vector<std::byte> original_;
};

class GpuProgram final : public LoadedProgram {
 public:
  // The choice of clock may change between runs.
  GpuProgram(std::unique_ptr<GpuExecutable> executable, const bool& use_timestamps)
      : executable_(std::move(executable)), use_timestamps_(use_timestamps) {}

  // A first dispatch may include the driver's compiling, so only the second is timed.
  double Setup() override {
    executable_->RunShaders(/*setup=*/true, 1);
    return executable_->RunShaders(/*setup=*/true, 1, use_timestamps_);
  }

  double Run(int64_t calls) override {
    return executable_->RunShaders(/*setup=*/false, calls, use_timestamps_);
  }

 private:
  std::unique_ptr<GpuExecutable> executable_;
  const bool& use_timestamps_;
};

// Its time is the host's, with the copies.
class MixedProgram final : public LoadedProgram {
 public:
  MixedProgram(std::unique_ptr<GpuExecutable> executable, int threads, bool use_timestamps)
      : executable_(std::move(executable)),
        pool_(tiletune_pool_create(threads, nullptr), tiletune_pool_destroy),
        use_timestamps_(use_timestamps) {}

  double Setup() override { return 0; }

  double Run(int64_t calls) override {
    const Stopwatch stopwatch;
    for (int64_t call = 0; call < calls; ++call)
      Note(executable_->RunSteps(0, host()->steps(), pool_.get()).status);
    return stopwatch.Seconds();
  }

  double RunStep(size_t& step) override {
    const auto first = static_cast<TtWord>(step);
    const Stopwatch stopwatch;
    const auto [outcome, next] =
        executable_->RunSteps(first, first + 1, pool_.get(), use_timestamps_);
    const double seconds = stopwatch.Seconds();
    Note(outcome);
    step = outcome == 0 ? next : SIZE_MAX;
    return executable_->submissions().empty() ? seconds : executable_->gpu_seconds();
  }

  std::vector<double> submissions() const override { return executable_->submissions(); }
  Executable* host() override { return &executable_->host(); }

 private:
  std::unique_ptr<GpuExecutable> executable_;
  Pool pool_;
  bool use_timestamps_;
};

class GpuBackend final : public Backend {
 public:
  void Begin(const Job& job) override {
    Require(job.gpu != nullptr, "a GPU's worker was sent a job for the CPU");
    if (!gpu_) gpu_ = OpenGpu(job.gpu->index);
    const VkPhysicalDeviceProperties& found = gpu_->physical->properties;
    if (found.deviceName != job.gpu->name ||
        std::to_string(found.driverVersion) != job.gpu->driver_version) {
      throw JobError("GPU {} is no longer the {} with the driver that was described; start again",
                     job.gpu->index, job.gpu->name);
    }
    use_timestamps_ = job.gpu->use_timestamps;
    cpu_threads_ = static_cast<int>(job.gpu->cpu_threads);
    is_mixed_ = std::ranges::any_of(job.programs, IsMixed);
    std::set<std::string> hashes;
    for (const Program& program : job.programs) hashes.insert(HashOf(program));
    pipelines_.KeepOnly(hashes);
  }

  SharedBuffer Allocate(const fb::BufferT& buffer, fb::Placement placement) override {
    if (is_mixed_ && !buffer.on_gpu) return std::make_shared<GuardedBuffer>(buffer, placement);
    return std::make_shared<BandedBuffer>(gpu_, sweeper_, buffer);
  }

  std::unique_ptr<LoadedProgram> Load(const Program& program,
                                      std::span<const SharedBuffer> buffers) override {
    const auto pipelines = pipelines_.FindOrMake(HashOf(program), [&] {
      return std::make_shared<const GpuPipelines>(CompilePipelines(gpu_, program));
    });
    std::vector<std::byte*> addresses(buffers.size());
    std::vector<TtGpuPlace> places(buffers.size());
    for (size_t i = 0; i < buffers.size(); ++i) {
      if (is_mixed_ && !program.buffers[i].on_gpu) {
        addresses[i] = dynamic_cast<GuardedBuffer&>(*buffers[i]).address();
      } else {
        places[i] = dynamic_cast<BandedBuffer&>(*buffers[i]).place();
      }
    }
    auto executable = std::make_unique<GpuExecutable>(program, pipelines, addresses, places);
    if (!is_mixed_) return std::make_unique<GpuProgram>(std::move(executable), use_timestamps_);
    return std::make_unique<MixedProgram>(std::move(executable), cpu_threads_, use_timestamps_);
  }

 private:
  Gpu gpu_;
  Sweeper sweeper_{gpu_};
  bool use_timestamps_ = false;
  int cpu_threads_ = 1;
  bool is_mixed_ = false;
  Residents<const GpuPipelines> pipelines_;
};

}  // namespace

std::unique_ptr<Backend> MakeGpuBackend() { return std::make_unique<GpuBackend>(); }

}  // namespace tiletune
