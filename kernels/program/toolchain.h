// What a back end says of itself, and how it gets from a config to a kernel's image. The rest of
// the tuner asks here, and not whether a device is a GPU.
#pragma once

#include "kernels/gen/probes.h"
#include "kernels/ops/operation.h"
#include "proto/program.h"

namespace tiletune {

enum class Listing : uint8_t { kLoops, kLlvm, kAssembly, kGlsl, kSpirv };

struct Misfit {
  std::string reason;
  std::string remedy;
};

class Toolchain {
 public:
  using Emit = std::string (*)(const ir::Kernel&, const Target&);

  virtual ~Toolchain() = default;

  virtual Generator GeneratorFor(const Problem& problem) const = 0;
  // The empty config is a map's default. Each of the others changes one knob.
  virtual std::vector<Config> OtherConfigsOf(const Map& map, const Target& target) const = 0;
  virtual Stage GenerateMap(const Map& map, const Target& target, const Config& config) const = 0;
  virtual std::string Compile(const ir::Kernel& kernel, const Target& target) const = 0;

  // Throws InputError for a listing of another back end's.
  virtual Emit EmitterOf(Listing listing) const = 0;

  // For a user's own kernel. The first throws InputError if its compiler is not installed. The
  // second gives the kernel to a program that has its buffers, and its one step.
  virtual void RequireSourceCompiler() const {}
  virtual void CompileSource(const Source& source, const Target& target,
                             Program& program) const = 0;
  // For a listing of compiled code.
  virtual std::string ListSource(const Source& source, const Target& target,
                                 Listing listing) const = 0;

  // Empty unless the operation's tensors are too large for the device, or too many.
  virtual std::optional<Misfit> FindMisfit(const Workload&, const Target&) const {
    return std::nullopt;
  }

  virtual Accuracy AccuracyOf(const Target& target) const = 0;
  virtual ProbeLayout ProbeLayoutOf(const Target& target) const = 0;

  // The operations on floats, at the device's peak, that a unit of a space's cost stands for.
  virtual double FlopsPerCost(const Target& target) const = 0;

  // Operations on floats a second, for a device that nothing has timed. The clock is the CPU's.
  virtual double GuessPeak(const Target& target, double hertz) const = 0;

  // How long a first call may take beyond what its work explains.
  virtual double GraceSeconds() const = 0;

  // Whether it matters where a buffer lies, and guard pages can be put around one.
  virtual bool PlacesBuffers() const = 0;
};

const Toolchain& ToolchainFor(const Target& target);

}  // namespace tiletune
