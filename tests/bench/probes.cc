// The parts of the benchmark that must be native code: the timing loop and the hardware's limits.

#include <immintrin.h>

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>

namespace {

// On x86-64 floats and integers travel in separate registers, and a callee ignores the arguments
// that it does not take. So every library is called through this one type, at the same cost.
using AnyFunction = void(float, float, intptr_t, intptr_t, intptr_t, intptr_t, intptr_t, intptr_t,
                         intptr_t, intptr_t, intptr_t, intptr_t, intptr_t, intptr_t, intptr_t,
                         intptr_t, intptr_t, intptr_t);

struct Call {
  AnyFunction* function;
  std::array<intptr_t, 16> arguments;
  std::array<float, 2> floats;
};

// Reads every byte once, as that many interleaved streams.
template <typename Read256Bytes>
[[gnu::target("avx2")]] void ReadInStreams(const char* bytes, int64_t size, int64_t streams,
                                           Read256Bytes read) {
  const int64_t length = size / streams / 256 * 256;
  for (int64_t at = 0; at < length; at += 256) {
    for (int64_t stream = 0; stream < streams; ++stream) read(bytes + stream * length + at);
  }
  _mm256_zeroupper();
}

}  // namespace

// The names are those that Python looks for.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

// Seconds for one pass over the calls.
double time_calls(const Call* calls, size_t count, int64_t passes) {
  const auto start = std::chrono::steady_clock::now();
  for (int64_t pass = 0; pass < passes; ++pass) {
    for (size_t i = 0; i < count; ++i) {
      const auto& [function, a, floats] = calls[i];
      function(floats[0], floats[1], a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9],
               a[10], a[11], a[12], a[13], a[14], a[15]);
    }
  }
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  return elapsed.count() / static_cast<double>(passes);
}

#define TWELVE(instruction, reg) \
  ".irp i,0,1,2,3,4,5,6,7,8,9,10,11\n" instruction " %%" reg "14,%%" reg "15,%%" reg "\\i\n.endr"

// Each turn is twelve independent multiply-adds, on zeros.
[[gnu::target("avx2,fma")]] void multiply_avx2(int64_t turns) {
  _mm256_zeroall();
  for (int64_t turn = 0; turn < turns; ++turn) asm volatile(TWELVE("vfmadd231ps", "ymm")::);
  _mm256_zeroupper();
}

[[gnu::target("avx512f")]] void multiply_avx512(int64_t turns) {
  _mm256_zeroall();
  for (int64_t turn = 0; turn < turns; ++turn) asm volatile(TWELVE("vfmadd231ps", "zmm")::);
  _mm256_zeroupper();
}

[[gnu::target("avx512f")]] void multiply_avx512_vnni(int64_t turns) {
  _mm256_zeroall();
  for (int64_t turn = 0; turn < turns; ++turn) asm volatile(TWELVE("vpdpbusd", "zmm")::);
  _mm256_zeroupper();
}

[[gnu::target("avx512f")]] void multiply_avx512_bf16(int64_t turns) {
  _mm256_zeroall();
  for (int64_t turn = 0; turn < turns; ++turn) asm volatile(TWELVE("vdpbf16ps", "zmm")::);
  _mm256_zeroupper();
}

[[gnu::target("avx2")]] void multiply_avx2_vnni(int64_t turns) {
  _mm256_zeroall();
  for (int64_t turn = 0; turn < turns; ++turn) asm volatile(TWELVE("%{vex%} vpdpbusd", "ymm")::);
  _mm256_zeroupper();
}

void evict(const char* bytes, int64_t size) {
  for (int64_t at = 0; at < size; at += 64) asm volatile("clflushopt %0" ::"m"(bytes[at]));
  _mm_mfence();
}

void read_avx2(const char* bytes, int64_t size, int64_t streams) {
  ReadInStreams(bytes, size, streams, [](const char* at) {
    asm volatile(".irp i,0,1,2,3,4,5,6,7\n vmovups \\i*32(%0),%%ymm\\i\n.endr" ::"r"(at));
  });
}

void read_avx512(const char* bytes, int64_t size, int64_t streams) {
  ReadInStreams(bytes, size, streams, [](const char* at) {
    asm volatile(".irp i,0,1,2,3\n vmovups \\i*64(%0),%%zmm\\i\n.endr" ::"r"(at));
  });
}
}
// NOLINTEND(readability-identifier-naming)
