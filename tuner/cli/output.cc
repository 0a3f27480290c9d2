#include "tuner/cli/output.h"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <algorithm>

#include "common/text.h"
#include "tuner/cli/terminal.h"

namespace tiletune {
namespace {

constexpr double kNoisyWidth = 0.1;

spdlog::logger& Logger() {
  static const std::shared_ptr<spdlog::logger> logger = [] {
    auto made = spdlog::stderr_logger_st("tuner");
    made->set_pattern("%v");
    return made;
  }();
  return *logger;
}

void AddGpu(Json& row, const std::string& name, const std::string& driver,
            const std::string& timer) {
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  row.update({{"gpu", or_null(name)}, {"driver", or_null(driver)}, {"timer", or_null(timer)}});
}

}  // namespace

std::string FormatJson(const Json& object) {
  return object.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

void PrintJson(const Json& object) { fmt::print("{}", FormatJson(object)); }

Json ToJson(const Record& r) {
  Json row = {{"workload", r.workload},
              {"device", r.device},
              {"threads", r.threads},
              {"isa", r.isa},
              {"cache", r.cache},
              {"config", r.config},
              {"seconds", r.time.seconds},
              {"seconds_low", r.time.low},
              {"seconds_high", r.time.high},
              {"gflops", r.gflops},
              {"measured_at", r.measured_at},
              {"pack_seconds", r.pack_seconds},
              {"noisy", IsNoisy(r.time)},
              {"is_final", r.is_final},
              {"unit", r.conditions.unit},
              {"clock_khz", OrNull(r.conditions.clock_khz)},
              {"celsius", OrNull(r.conditions.celsius)}};
  if (r.pack_seconds == 0) row["pack_seconds"] = nullptr;
  AddGpu(row, r.gpu, r.driver, r.timer);
  return row;
}

Json ToJson(const Task& task, const std::optional<Record>& record) {
  Json row = ToJson(record.value_or(Record()));
  if (!record) {
    for (Json& field : row) field = nullptr;
  }
  row.update({{"workload", Spell(task.workload)},
              {"device", task.device.name},
              {"threads", task.device.target.threads},
              {"isa", task.device.target.isa.name},
              {"cache", task.cache}});
  if (const auto& gpu = task.device.gpu) AddGpu(row, gpu->name, gpu->driver, gpu->timer());
  return row;
}

void PrintTable(const Table& table, std::string_view indent) {
  std::vector<size_t> widths;
  for (const auto& row : table) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i + 1 < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : table) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      if (widths[i] > 0 || !row[i].empty()) line += fmt::format("{:{}}  ", row[i], widths[i]);
    }
    line.erase(line.find_last_not_of(' ') + 1);
    if (!row.empty()) fmt::print("{}{}\n", indent, Printable(line));
  }
  std::fflush(stdout);
}

std::string Describe(const Task& task) {
  const Target& target = task.device.target;
  const std::optional<GpuInfo>& gpu = task.device.gpu;
  const std::string details =
      gpu ? fmt::format("{}, {}{}{}", gpu->name, gpu->driver,
                        target.isa.features.empty() ? "" : ", " + target.isa.name,
                        gpu->has_timestamps ? "" : ", fence timing")
          : fmt::format("{}, {}", target.isa.name, Count(target.threads, "thread"));
  const bool lacks_halves = task.SumElement() != task.workload->dtype().sum;
  return Printable(fmt::format("{} on {} ({}{}{})", Spell(task.workload), task.device.name, details,
                               lacks_halves ? ", f32 sums for want of half arithmetic" : "",
                               task.IsCold() ? ", cold weights" : ""));
}

Table DescribeTime(const Record& r) {
  Table table = {{"config", r.config},
                 {"time", fmt::format("{} ({} to {})", FormatSeconds(r.time.seconds),
                                      FormatSeconds(r.time.low), FormatSeconds(r.time.high))},
                 {"speed", FormatGflops(r.gflops) + " GFLOP/s"}};
  if (r.pack_seconds > 0) table.push_back({"packing", FormatSeconds(r.pack_seconds) + ", once"});
  std::vector<std::string> state;
  if (r.conditions.clock_khz) state.push_back(FormatClock(*r.conditions.clock_khz));
  if (r.conditions.celsius) state.push_back(FormatCelsius(*r.conditions.celsius));
  if (!state.empty()) table.push_back({"taken at", Join(state, ", ")});
  return table;
}

std::string FormatClock(int64_t khz) {
  return fmt::format("{:.2f} GHz", static_cast<double>(khz) / 1e6);
}

std::string FormatCelsius(double celsius) { return fmt::format("{:.0f} C", celsius); }

bool IsNoisy(const Estimate& time) { return time.high - time.low > kNoisyWidth * time.seconds; }

void WarnIfNoisy(const Record& r) {
  if (!IsNoisy(r.time)) return;
  Warn(
      fmt::format("the device was too noisy for an exact time (the interval is {:.0f}% of it); "
                  "let it cool or close other programs",
                  100 * (r.time.high - r.time.low) / r.time.seconds));
}

void Note(const std::string& text) {
  const Printing printing;
  Logger().info("{}", Printable(text));
}

void Warn(const std::string& text) { Note("warning: " + text); }

}  // namespace tiletune
