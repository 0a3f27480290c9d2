#include "common/process_status.h"

#include <fmt/format.h>

#include "common/files.h"
#include "common/text.h"

namespace tiletune {

std::string ProcessStatus(pid_t process, const std::string& field) {
  const std::string status = TryReadFile(fmt::format("/proc/{}/status", process)).value_or("");
  for (const std::string& line : Split(status, '\n')) {
    if (line.starts_with(field + ":")) return std::string(Trim(line.substr(field.size() + 1)));
  }
  return "";
}

}  // namespace tiletune
