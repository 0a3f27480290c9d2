#include "agent/worker/sandbox.h"

#include <malloc.h>
#include <sched.h>
#include <sys/resource.h>
#ifdef TILETUNE_HAS_SECCOMP
#include <seccomp.h>
#endif

#include <cerrno>
#include <cstdlib>
#include <memory>

#include "agent/worker/guarded_buffer.h"
#include "common/error.h"

namespace tiletune {
namespace {

#ifdef TILETUNE_SANITIZED
constexpr bool kIsSanitized = true;
#else
constexpr bool kIsSanitized = false;
#endif

bool is_sandboxed = false;

#ifdef TILETUNE_HAS_SECCOMP
void RestrictSystemCalls() {
  const std::unique_ptr<void, void (*)(void*)> filter(seccomp_init(SCMP_ACT_TRAP), seccomp_release);
  const auto add_rule = [&](uint32_t action, const char* call,
                            std::initializer_list<scmp_arg_cmp> conditions = {}) {
    seccomp_rule_add_array(filter.get(), action, seccomp_syscall_resolve_name(call),
                           conditions.size(), conditions.begin());
  };
  const auto allow = [&](std::initializer_list<const char*> calls) {
    for (const char* call : calls) add_rule(SCMP_ACT_ALLOW, call);
  };
  allow({"brk", "mmap", "mprotect", "mremap", "munmap", "madvise"});
  allow({"sendto", "recvfrom", "write", "close", "poll", "ppoll", "pause"});
  allow({"futex", "sched_yield", "sched_getaffinity", "rseq", "set_robust_list"});
  allow({"gettid", "getpid", "getrandom", "clock_gettime", "restart_syscall"});
  allow({"rt_sigaction", "rt_sigprocmask", "rt_sigreturn", "sigaltstack", "exit", "exit_group"});
  // What 32-bit ARM has in their place.
  allow({"mmap2", "send", "recv", "sigreturn", "cacheflush", "set_tls"});
  allow({"clock_gettime64", "futex_time64", "ppoll_time64"});
  if (kIsSanitized)
    allow({"getrlimit", "prlimit64", "prctl", "nanosleep", "clock_nanosleep", "gettimeofday"});
  add_rule(SCMP_ACT_ALLOW, "sched_setaffinity", {{0, SCMP_CMP_EQ, 0, 0}});
  add_rule(SCMP_ACT_ALLOW, "clone", {{0, SCMP_CMP_MASKED_EQ, CLONE_THREAD, CLONE_THREAD}});
  // A filter cannot read clone3's flags; libc falls back to clone.
  add_rule(SCMP_ACT_ERRNO(ENOSYS), "clone3");

  // API level 1 is a kernel too old to filter every thread, or an emulator with no seccomp.
  if (seccomp_api_get() < 2) return;
  seccomp_attr_set(filter.get(), SCMP_FLTATR_CTL_TSYNC, 1);
  // Otherwise old kernels turn speculation off, and the times would not be an application's.
  seccomp_attr_set(filter.get(), SCMP_FLTATR_CTL_SSB, 1);
  if (seccomp_load(filter.get()) != 0) throw JobError("the system refused the seccomp filter");
}
#else
void RestrictSystemCalls() {}
#endif

}  // namespace

void EnterSandbox(uint64_t memory_bytes) {
#ifdef M_ARENA_MAX
  mallopt(M_ARENA_MAX, 1);  // Further arenas read files in /proc and /sys.
#endif
  const rlimit memory{memory_bytes, memory_bytes};
  // A limit on addresses would count the guards. This one leaves out what is read-only, so buffers
  // are counted apart. A sanitizer maps terabytes.
  if (!kIsSanitized) setrlimit(RLIMIT_DATA, &memory);
  GuardedBuffer::LimitAll(memory_bytes);
  LeaveNoFiles();
  RestrictSystemCalls();
  is_sandboxed = true;
}

void LeaveNoFiles() {
  const rlimit none{0, 0};
  setrlimit(RLIMIT_CORE, &none);
  setenv("MESA_SHADER_CACHE_DISABLE", "true", 0);
  setenv("__GL_SHADER_DISK_CACHE", "0", 0);
}

}  // namespace tiletune

#ifdef TILETUNE_SANITIZED
// Its search at exit would need a second process, which the sandbox forbids.
extern "C" int __lsan_is_turned_off() { return tiletune::is_sandboxed ? 1 : 0; }
#endif
