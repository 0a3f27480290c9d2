#include "agent/daemon/device_files.h"

#include <unistd.h>

#include <algorithm>

#include "common/files.h"
#include "common/text.h"

namespace tiletune {

std::map<std::string, std::string> ReadDeviceFiles(const std::filesystem::path& root) {
  std::map<std::string, std::string> files;
  const auto read = [&](const std::string& path) {
    std::optional<std::string> text = TryReadFile(root / path.substr(1));
    if (text) files[path] = std::move(*text);
    return text.has_value();
  };
  const std::string cpus = "/sys/devices/system/cpu";
  read("/proc/cpuinfo");
  read("/proc/device-tree/model");
  for (const char* name : {"online", "possible", "present"}) read(cpus + "/" + name);

  for (const std::filesystem::path& entry : ListFolder(root / cpus.substr(1))) {
    const std::string core = entry.filename();
    if (!core.starts_with("cpu") || !ParseInteger(core.substr(3))) continue;
    for (const char* name : {"cpu_capacity", "cpufreq/cpuinfo_max_freq", "cpufreq/related_cpus",
                             "regs/identification/midr_el1", "topology/core_siblings_list",
                             "topology/physical_package_id", "topology/thread_siblings_list"}) {
      read(fmt::format("{}/{}/{}", cpus, core, name));
    }
    for (int index = 0;; ++index) {
      const std::string cache = fmt::format("{}/{}/cache/index{}/", cpus, core, index);
      if (!read(cache + "level")) break;
      for (const char* name : {"type", "size", "shared_cpu_list"}) read(cache + name);
    }
  }
  return files;
}

std::string ReadAttribute(const std::filesystem::path& file) {
  return std::string(Trim(TryReadFile(file).value_or("")));
}

std::string SystemName(const std::filesystem::path& root) {
  std::error_code ignored;
  return exists(root / "system/bin/app_process", ignored) ? "android" : "linux";
}

uint64_t MemoryBytes() {
  int64_t bytes = int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
  const auto limit_by = [&](const std::filesystem::path& file) {
    bytes = std::min(bytes, ParseInteger(ReadAttribute(file)).value_or(bytes));
  };
  limit_by("/sys/fs/cgroup/memory/memory.limit_in_bytes");
  for (const std::string& line : Split(TryReadFile("/proc/self/cgroup").value_or(""), '\n')) {
    if (!line.starts_with("0::/")) continue;
    std::filesystem::path group = "/sys/fs/cgroup";
    limit_by(group / "memory.max");
    for (const auto& part : std::filesystem::path(line.substr(4))) {
      limit_by((group /= part) / "memory.max");
    }
  }
  // A 32-bit process cannot address more.
  return sizeof(void*) == 4 ? std::min<int64_t>(bytes, int64_t{3} << 30) : bytes;
}

}  // namespace tiletune
