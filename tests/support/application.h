// Building C programs against exports, for devices that are only described.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "common/files.h"
#include "tests/support/shell.h"

namespace tiletune {

// What e2e/any_m.c expects, less the operation.
inline const std::string kAnyM = ":m=1/20/300,n=37,k=29,epilogue=bias+residual+relu";
inline const std::string kExportAnyM =
    "export packed_dense" + kAnyM + " --any-m --name layer -o layer";

// Builds ./application from a file of tests/e2e, with no warning allowed.
inline void BuildApplication(const std::string& source, Words command, const Words& libraries) {
  command.insert(command.end(),
                 {"-Wall", "-Wextra", "-pedantic", "-Werror", "-Wl,--fatal-warnings", "-I.", "-o",
                  "application", std::string(TEST_SOURCES) + "/e2e/" + source, "-x", "none"});
  command.insert(command.end(), libraries.begin(), libraries.end());
  Succeed(command);
}

// Writes LABEL.json, and returns the option that names it. `core` is more lines of /proc/cpuinfo.
// There are four cores, whatever this machine has.
inline std::string SnapshotOf(const std::string& arch, const std::string& flags,
                              const std::string& label = "device", const std::string& core = "") {
  std::string cpuinfo;
  for (const char* number : {"0", "1", "2", "3"}) {
    cpuinfo += std::string("processor : ") + number + "\n" + core + "\n" +
               (arch == "x86_64" ? "flags : " : "Features : ") + flags + "\n";
  }
  const nlohmann::json files = {{"/proc/cpuinfo", cpuinfo}};
  WriteFile(label + ".json",
            nlohmann::json{{"label", label}, {"arch", arch}, {"files", files}}.dump());
  return " --snapshot " + label + ".json";
}

inline std::string ArmSnapshot(const std::string& label, const std::string& part) {
  return SnapshotOf("aarch64", "", label, "CPU implementer : 0x41\nCPU part : " + part);
}

}  // namespace tiletune
