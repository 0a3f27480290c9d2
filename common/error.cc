#include "common/error.h"

#include <cerrno>
#include <system_error>

namespace tiletune {

void ReportBug(std::string_view what, std::source_location where) {
  throw std::logic_error(
      fmt::format("internal error at {}:{}: {}; this is a bug in tiletune, so please report it "
                  "with the command",
                  where.file_name(), where.line(), what));
}

std::string LastSystemError() { return std::generic_category().message(errno); }

}  // namespace tiletune
