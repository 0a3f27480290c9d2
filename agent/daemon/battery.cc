#include "agent/daemon/battery.h"

#include <fcntl.h>

#include <map>

#include "agent/daemon/device_files.h"
#include "common/child_process.h"
#include "common/error.h"
#include "common/files.h"
#include "common/text.h"

namespace tiletune {
namespace {

namespace fs = std::filesystem;

constexpr double kAnswerLastsSeconds = 5;
constexpr int kAnswerWithinSeconds = 1;
// Android's BATTERY_STATUS_CHARGING.
constexpr std::string_view kCharging = "2";

std::optional<Battery> ReadSysfs(const fs::path& root) {
  std::optional<Battery> fullest;
  for (const fs::path& supply : ListFolder(root / "sys/class/power_supply")) {
    // A wireless mouse has a battery too, and a board may have the socket for one.
    if (ReadAttribute(supply / "type") != "Battery" ||
        ReadAttribute(supply / "scope") == "Device" || ReadAttribute(supply / "present") == "0") {
      continue;
    }
    const int64_t percent = ParseInteger(ReadAttribute(supply / "capacity")).value_or(-1);
    if (percent < 0 || (fullest && fullest->percent >= percent)) continue;
    fullest = {percent, ReadAttribute(supply / "status") == "Charging"};
  }
  return fullest;
}

std::optional<Battery> AskDumpsys(const fs::path& root) try {
  const fs::path usual = root / "system/bin/dumpsys";
  std::error_code ignored;
  const Descriptor nowhere(open("/dev/null", O_WRONLY | O_CLOEXEC));
  ChildProcess dumpsys({fs::exists(usual, ignored) ? usual.string() : "dumpsys", "battery"},
                       ChildProcess::Foreign{nowhere.get()});
  dumpsys.channel().LimitStalls(kAnswerWithinSeconds);
  const Descriptor output(dumpsys.channel().Release());
  std::map<std::string, std::string> fields;
  for (const std::string& line : Split(ReadToEnd(output.get()).value_or(""), '\n')) {
    const std::vector<std::string> parts = Split(line, ':');
    fields.emplace(Trim(parts.front()), Trim(parts.back()));
  }
  const int64_t level = ParseInteger(fields["level"]).value_or(-1);
  const int64_t scale = ParseInteger(fields["scale"]).value_or(100);
  if (level < 0 || scale <= 0 || fields["present"] == "false") return std::nullopt;
  return Battery{100 * level / scale, fields["status"] == kCharging};
} catch (const JobError&) {
  return std::nullopt;  // This is not Android.
}

}  // namespace

std::optional<Battery> BatteryGauge::Read() {
  if (const std::optional<Battery> battery = ReadSysfs(root_)) return battery;
  const std::scoped_lock lock(mutex_);
  if (!since_answer_ || since_answer_->Seconds() > kAnswerLastsSeconds) {
    answer_ = AskDumpsys(root_);
    since_answer_.emplace();
  }
  return answer_;
}

}  // namespace tiletune
