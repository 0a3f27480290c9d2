#include "common/cores.h"

#include <sched.h>
#include <unistd.h>

#include <array>

#include "common/files.h"

namespace tiletune {

std::vector<int> AllowedCores() {
  cpu_set_t set;
  CPU_ZERO(&set);
  sched_getaffinity(getpid(), sizeof set, &set);
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &set)) cores.push_back(core);
  }
  return cores;
}

std::string HostName() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string BootId() { return TryReadFile("/proc/sys/kernel/random/boot_id").value_or(""); }

bool RestrictToCores(pid_t process, std::span<const int> cores) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const int core : cores) CPU_SET(core, &set);
  return sched_setaffinity(process, sizeof set, &set) == 0;
}

}  // namespace tiletune
