#include "tuner/api/json.h"

#include "tuner/api/results.h"

namespace tiletune::api {
namespace {

void AddGpu(Json& row, const std::string& name, const std::string& driver,
            const std::string& timer) {
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  row.update({{"gpu", or_null(name)}, {"driver", or_null(driver)}, {"timer", or_null(timer)}});
}

}  // namespace

std::string FormatJson(const Json& object) {
  return object.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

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
              {"out_of_date", r.is_out_of_date},
              {"unit", r.conditions.unit},
              {"clock_khz", OrNull(r.conditions.clock_khz)},
              {"celsius", OrNull(r.conditions.celsius)}};
  if (r.pack_seconds == 0) row["pack_seconds"] = nullptr;
  if (r.gflops == 0) row["gflops"] = nullptr;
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

}  // namespace tiletune::api
