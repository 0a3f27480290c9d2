// Preloaded into a program, this isolates the core $ISOLATED_CORE as a phone's kernel does: no
// thread can be pinned to it until the process has started a few more threads.

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>

namespace {

constexpr int kThreadsToWake = 4;

std::atomic<int> threads = 0;

int Isolated() { return static_cast<int>(std::strtol(std::getenv("ISOLATED_CORE"), nullptr, 10)); }

struct Start {
  void* (*function)(void*);
  void* argument;
};

void* RunCounted(void* start) {
  const auto [function, argument] = *static_cast<Start*>(start);
  delete static_cast<Start*>(start);
  void* const result = function(argument);
  --threads;
  return result;
}

}  // namespace

// NOLINTBEGIN(readability-*): the C library's own names and signatures.
extern "C" int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                              void* (*function)(void*), void* argument) {
  static const auto real =
      reinterpret_cast<decltype(&pthread_create)>(dlsym(RTLD_NEXT, "pthread_create"));
  ++threads;
  return real(thread, attributes, RunCounted, new Start{function, argument});
}

extern "C" int sched_getaffinity(pid_t process, size_t bytes, cpu_set_t* cores) {
  CPU_ZERO_S(bytes, cores);
  if (syscall(SYS_sched_getaffinity, process, bytes, cores) < 0) return -1;
  if (CPU_COUNT_S(bytes, cores) > 1) CPU_CLR_S(Isolated(), bytes, cores);
  return 0;
}

extern "C" int sched_setaffinity(pid_t process, size_t bytes, const cpu_set_t* cores) {
  if (threads < kThreadsToWake && CPU_COUNT_S(bytes, cores) == 1 &&
      CPU_ISSET_S(Isolated(), bytes, cores)) {
    errno = EINVAL;
    return -1;
  }
  return static_cast<int>(syscall(SYS_sched_setaffinity, process, bytes, cores));
}
// NOLINTEND(readability-*)
