#include "agent/worker/linked_program.h"

#include <sys/mman.h>

#include <cfenv>
#include <cmath>
#include <cstring>
#include <map>

#include "common/c_imports.h"
#include "common/clock.h"

#ifdef __arm__
#define TT_DECLARE(name) extern "C" void __aeabi_##name();
TT_ARMV7_HELPERS(TT_DECLARE)
#undef TT_DECLARE
#endif

namespace tiletune {
namespace {

// Naming the type picks C's function from among C++'s overloads.
template <typename Function>
uintptr_t AddressOf(Function* function) {
  return reinterpret_cast<uintptr_t>(function);
}

uintptr_t FindImport(const std::string& symbol) {
#define TT_FUNCTION(result, name, parameters) {#name, AddressOf<result parameters>(::name)},
#define TT_HELPER(name) {"__aeabi_" #name, AddressOf(__aeabi_##name)},
  static const std::map<std::string_view, uintptr_t> kImports = {
#ifdef __arm__
      TT_ARMV7_HELPERS(TT_HELPER)
#endif
          TT_MEMORY_FUNCTIONS(TT_FUNCTION) TT_MATHS_FUNCTIONS(TT_FUNCTION)};
#undef TT_FUNCTION
#undef TT_HELPER
  const auto found = kImports.find(symbol);
  if (found != kImports.end()) return found->second;
  throw JobError("the kernel calls {}, which this agent lacks; upgrade it", symbol);
}

class LinkedProgram final : public LoadedProgram {
 public:
  LinkedProgram(const fb::KernelT& kernel, std::vector<void*> bindings)
      : mapping_(kernel.linkage->end), bindings_(std::move(bindings)) {
    const fb::LinkageT& linkage = *kernel.linkage;
    auto* const base = reinterpret_cast<char*>(mapping_.pages().data());
    Protect(mapping_.pages(), PROT_READ | PROT_WRITE);
    std::ranges::copy(kernel.image, base);
    std::ranges::copy(linkage.data, base + linkage.data_offset);
    for (const fb::RelocationT& r : linkage.relocations) {
      const uintptr_t origin = r.symbol.empty() ? AddressOf(base) : FindImport(r.symbol);
      const uintptr_t address = origin + static_cast<uintptr_t>(r.addend);
      std::memcpy(base + r.offset, &address, sizeof address);
    }
    Protect(mapping_.pages().first(linkage.data_offset / kLinkagePageBytes * kLinkagePageBytes),
            PROT_READ | PROT_EXEC);
    __builtin___clear_cache(base, base + kernel.image.size());
    entry_ = reinterpret_cast<tiletune_kernel*>(base + linkage.entry);
  }

  double Setup() override { return 0; }

  // A kernel may turn on the flushing of denormals, which must not reach its rival or the checks.
  double Run(int64_t calls) override {
    std::fenv_t environment;
    std::fegetenv(&environment);
    const Stopwatch stopwatch;
    for (int64_t call = 0; call < calls; ++call) entry_(bindings_.data(), 0, 0);
    const double seconds = stopwatch.Seconds();
    std::fesetenv(&environment);
    return seconds;
  }

 private:
  Mapping mapping_;
  std::vector<void*> bindings_;
  tiletune_kernel* entry_ = nullptr;
};

}  // namespace

std::unique_ptr<LoadedProgram> LoadLinked(const Program& program,
                                          std::span<std::byte* const> buffers) {
  CheckRunsOnHost(program);
  std::vector<void*> bindings;
  for (const fb::Binding& binding : program.steps.front().bindings)
    bindings.push_back(buffers[binding.buffer()] + binding.offset());
  return std::make_unique<LinkedProgram>(program.kernels.front(), std::move(bindings));
}

}  // namespace tiletune
