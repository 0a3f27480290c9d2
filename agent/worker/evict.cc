#include "agent/worker/evict.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include <vector>

namespace tiletune {
namespace {

template <typename Visit>
void ForEachLine(std::span<const std::byte> bytes, size_t line_bytes, Visit visit) {
  for (size_t at = 0; at < bytes.size(); at += line_bytes) visit(&bytes[at]);
  visit(&bytes.back());
}

}  // namespace

#if defined(__x86_64__)

void EvictFromCaches(std::span<const std::byte> bytes) {
  // Plain CLFLUSH waits for each line in turn.
  static const bool has_clflushopt = [] {
    unsigned ebx = 0;
    unsigned unused = 0;
    return __get_cpuid_count(7, 0, &unused, &ebx, &unused, &unused) != 0 &&
           (ebx & bit_CLFLUSHOPT) != 0;
  }();
  ForEachLine(bytes, 64, [](const std::byte* line) {
    if (has_clflushopt) {  // NOLINT(bugprone-branch-clone): the instructions differ.
      asm volatile("clflushopt %0" ::"m"(*line));
    } else {
      asm volatile("clflush %0" ::"m"(*line));
    }
  });
  asm volatile("mfence" ::: "memory");
}

#elif defined(__aarch64__)

void EvictFromCaches(std::span<const std::byte> bytes) {
  ForEachLine(bytes, 64, [](const std::byte* line) {
    asm volatile("dc civac, %0" ::"r"(line) : "memory");
  });
  asm volatile("dsb sy" ::: "memory");
}

#else

// Several times the largest cache of a 32-bit system, as lines are replaced at random.
void EvictFromCaches(std::span<const std::byte> /*bytes*/) {
  static const std::vector<std::byte> sweeper(16 << 20, std::byte{1});
  ForEachLine(sweeper, 32, [](const std::byte* line) { asm volatile("" ::"r"(*line)); });
}

#endif

}  // namespace tiletune
