#include "agent/worker/gpu_backend.h"

#include <algorithm>

#include "agent/runtime/gpu_buffer.h"
#include "agent/runtime/gpu_executable.h"
#include "agent/worker/residents.h"
#include "common/arithmetic.h"

namespace tiletune {
namespace {

// A multiple of any GPU's alignment for bindings.
constexpr int64_t kBandBytes = 64 << 10;
constexpr uint32_t kPoisonWord = 0x01010101U * std::to_integer<uint32_t>(kPoison);

// Vulkan cannot flush a buffer from a cache, so it is pushed out by filling a larger one.
class Sweeper {
 public:
  explicit Sweeper(Gpu& gpu) : gpu_(gpu) {}

  void Sweep() {
    const bool is_integrated =
        gpu_.physical().properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
    const int64_t bytes = int64_t{is_integrated ? 32 : 128} << 20;
    if (!buffer_) buffer_.emplace(gpu_, bytes);
    buffer_->Fill(0, bytes, kPoisonWord);
  }

 private:
  Gpu& gpu_;
  std::optional<GpuBuffer> buffer_;
};

// A GPU has no guard pages to offer, so the buffer lies between two bands of poison. The second is
// bound with it, or a driver that checks bounds would hide an overrun.
class BandedBuffer final : public WatchedBuffer {
 public:
  BandedBuffer(Gpu& gpu, Sweeper& sweeper, const fb::BufferT& buffer)
      : sweeper_(sweeper),
        name_(buffer.name),
        bytes_(static_cast<int64_t>(buffer.bytes)),
        whole_bytes_(RoundUp(bytes_, sizeof kPoisonWord) + 2 * kBandBytes),
        buffer_(gpu, whole_bytes_) {
    Poison();
  }

  VkDescriptorBufferInfo range() const {
    return {buffer_.handle(), kBandBytes, InWholeWords(bytes_) + kBandBytes};
  }

  void Write(const std::function<void(std::span<std::byte>)>& write) override {
    std::vector<std::byte> bytes(bytes_);
    write(bytes);
    buffer_.Write(kBandBytes, bytes);
  }

  void Poison() override { buffer_.Fill(0, whole_bytes_, kPoisonWord); }

  void Evict() override { sweeper_.Sweep(); }

  std::span<const std::byte> Read() override {
    copy_.resize(bytes_);
    buffer_.Read(kBandBytes, copy_);
    return copy_;
  }

  std::optional<std::string> FindStrayWrite() override {
    std::vector<std::byte> band(kBandBytes);
    for (const int64_t start : {-kBandBytes, bytes_}) {
      buffer_.Read(kBandBytes + start, band);
      const auto written = std::ranges::find_if(band, [](std::byte b) { return b != kPoison; });
      if (written != band.end())
        return DescribePlace(name_, bytes_, start + (written - band.begin()));
    }
    return std::nullopt;
  }

 private:
  Sweeper& sweeper_;
  std::string name_;
  int64_t bytes_;
  int64_t whole_bytes_;
  GpuBuffer buffer_;
  std::vector<std::byte> copy_;
};

class GpuProgram final : public LoadedProgram {
 public:
  // The choice of clock may change between runs.
  GpuProgram(GpuExecutable executable, const bool& use_timestamps)
      : executable_(std::move(executable)), use_timestamps_(use_timestamps) {}

  // A first dispatch may include the driver's compiling, so only the second is timed.
  double Setup() override {
    executable_.Setup();
    return executable_.Setup(use_timestamps_);
  }

  double Run(int64_t calls) override { return executable_.Run(calls, use_timestamps_); }

 private:
  GpuExecutable executable_;
  const bool& use_timestamps_;
};

class GpuBackend final : public Backend {
 public:
  void Begin(const Job& job) override {
    Require(job.gpu != nullptr, "a GPU's worker was sent a job for the CPU");
    if (!gpu_) sweeper_.emplace(gpu_.emplace(job.gpu->index));
    const VkPhysicalDeviceProperties& found = gpu_->physical().properties;
    if (found.deviceName != job.gpu->name ||
        std::to_string(found.driverVersion) != job.gpu->driver_version) {
      throw JobError("GPU {} is no longer the {} with the driver that was described; start again",
                     job.gpu->index, job.gpu->name);
    }
    use_timestamps_ = job.gpu->use_timestamps;
    std::set<std::string> hashes;
    for (const Program& program : job.programs) hashes.insert(HashOf(program));
    pipelines_.KeepOnly(hashes);
  }

  SharedBuffer Allocate(const fb::BufferT& buffer, fb::Placement /*placement*/) override {
    return std::make_shared<BandedBuffer>(*gpu_, *sweeper_, buffer);
  }

  std::unique_ptr<LoadedProgram> Load(const Program& program,
                                      std::span<const SharedBuffer> buffers) override {
    std::vector<VkDescriptorBufferInfo> ranges;
    for (const SharedBuffer& buffer : buffers) {
      ranges.push_back(dynamic_cast<BandedBuffer&>(*buffer).range());
    }
    const auto pipelines = pipelines_.FindOrMake(HashOf(program), [&] {
      return std::make_shared<const GpuPipelines>(CompilePipelines(*gpu_, program));
    });
    return std::make_unique<GpuProgram>(GpuExecutable(*gpu_, program, pipelines, ranges),
                                        use_timestamps_);
  }

 private:
  std::optional<Gpu> gpu_;
  std::optional<Sweeper> sweeper_;
  bool use_timestamps_ = false;
  Residents<const GpuPipelines> pipelines_;
};

}  // namespace

std::unique_ptr<Backend> MakeGpuBackend() { return std::make_unique<GpuBackend>(); }

}  // namespace tiletune
