#include "tuner/report/charts.h"

#include <algorithm>
#include <cmath>

#include "common/text.h"
#include "tuner/report/plot.h"

namespace tiletune {
namespace {

struct TimeUnit {
  std::string name;
  double seconds;

  std::vector<Xy> Convert(std::span<const Xy> points) const {
    std::vector<Xy> converted;
    for (const Xy& point : points) converted.push_back({point.x / seconds, point.y});
    return converted;
  }
};

TimeUnit UnitFor(double seconds) {
  if (seconds < 0.5) return {"milliseconds", 1e-3};
  if (seconds < 300) return {"seconds", 1};
  return seconds < 5 * 3600 ? TimeUnit{"minutes", 60} : TimeUnit{"hours", 3600};
}

// Operations for each byte of the tensors, as if each were moved once.
double Intensity(const Workload& workload) { return workload->Flops() / TensorBytes(*workload); }

// A slope from the plot's edge up to the peak.
void DrawSlope(Plot& plot, double gflops, double gigabytes, std::string_view style) {
  const double start = std::max(plot.least().x, plot.least().y / gigabytes);
  const double ridge = gflops / gigabytes;
  plot.Line(std::array{Xy{start, start * gigabytes}, Xy{ridge, gflops}, Xy{plot.most().x, gflops}},
            style);
}

Html Key(std::string_view style, const std::string& text) {
  return Markup(R"(<span class="key {}">{}</span>)", style, text);
}

}  // namespace

Html ProgressChart(const TaskDigest& task) {
  if (task.progress.empty()) return Markup(R"(<p class="bad">No kernel has worked.</p>)");
  const TimeUnit unit = UnitFor(task.search_seconds);
  const double end = task.search_seconds / unit.seconds;
  const double best = task.best ? SpeedOf(task.workload, task.best->time.seconds) : 0;
  const std::string speed = task.workload->Flops() > 0 ? "GFLOP/s" : "calls/s";
  Plot plot({unit.name + " of searching", 0, end},
            {speed, 0, std::max(task.progress.back().y, best)}, 190);
  std::vector<Xy> stairs;
  for (const Xy& step : unit.Convert(task.progress)) {
    if (!stairs.empty()) stairs.push_back({step.x, stairs.back().y});
    stairs.push_back(step);
  }
  stairs.push_back({end, stairs.back().y});
  plot.Dots(unit.Convert(task.sample), "trials");
  plot.Line(stairs, "lead");
  if (task.best) {
    plot.Mark({end, best}, "kernel", fmt::format("the winner: {} {}", FormatGflops(best), speed));
  }
  return plot.Finish("The best speed so far, against time");
}

Html RooflineChart(const LogDigest& digest, size_t setup) {
  const Limits& limits = digest.setups[setup].limits;
  const double peak = limits.flops / 1e9;
  std::vector<std::pair<Xy, const Record*>> kernels;
  for (const TaskDigest& task : digest.tasks) {
    if (task.setup == setup && task.best && task.best->gflops > 0 && IsOnRoofline(task))
      kernels.emplace_back(Xy{Intensity(task.workload), task.best->gflops}, &*task.best);
  }
  if (kernels.empty()) return Markup("<p>No kernel has worked.</p>");

  PlotAxis x{"operations per byte", 1, 10, true};
  PlotAxis y{"GFLOP/s", HUGE_VAL, peak, true};
  const auto widen = [](PlotAxis& axis, double value) {
    axis.least = std::min(axis.least, value);
    axis.most = std::max(axis.most, value);
  };
  for (const auto& [point, record] : kernels) {
    widen(x, point.x);
    widen(y, point.y);
  }
  std::vector<std::pair<std::string, double>> slopes = {{"cache", limits.cache_bandwidth / 1e9},
                                                        {"memory", limits.memory_bandwidth / 1e9}};
  std::erase_if(slopes, [&](const auto& slope) { return peak <= 0 || slope.second <= 0; });
  for (const auto& [name, gigabytes] : slopes) widen(x, peak / gigabytes);
  if (!slopes.empty()) widen(y, peak / 4);

  Plot plot(x, y, 260);
  Html keys = peak > 0 ? Key("peak", fmt::format("peak {} GFLOP/s", FormatGflops(peak))) : Html();
  for (const auto& [name, gigabytes] : slopes) {
    DrawSlope(plot, peak, gigabytes, name);
    keys += Key(name, fmt::format("{} {} GB/s", name, FormatGflops(gigabytes)));
  }
  if (peak > 0) {
    const double start = slopes.empty() ? plot.least().x : peak / slopes.front().second;
    plot.Line(std::array{Xy{start, peak}, Xy{plot.most().x, peak}}, "peak");
  }
  if (slopes.empty()) keys += Markup("<span>The next search here will measure its limits.</span>");
  for (const auto& [point, record] : kernels) {
    plot.Mark(point, "kernel",
              fmt::format("{}: {} GFLOP/s", record->workload, FormatGflops(record->gflops)));
  }
  return Markup(R"({}<p class="keys">{}</p>)", plot.Finish("Roofline"), keys);
}

Html TemperatureChart(std::span<const Xy> readings) {
  const TimeUnit unit = UnitFor(readings.back().x);
  const auto [coolest, hottest] = std::ranges::minmax(readings, {}, &Xy::y);
  Plot plot({unit.name + " of tuning", 0, readings.back().x / unit.seconds},
            {"°C", coolest.y - 2, hottest.y + 2}, 190);
  plot.Line(unit.Convert(readings), "heat");
  plot.Mark({hottest.x / unit.seconds, hottest.y}, "hottest",
            fmt::format("the hottest: {:.0f} °C", hottest.y));
  return plot.Finish("Temperature, against time");
}

Html KnobBars(const KnobShares& shares) {
  if (shares.empty()) return Markup("<p>There are too few trials to tell.</p>");
  std::multimap<double, std::string, std::greater<>> ranked;
  for (const auto& [knob, share] : shares) ranked.emplace(share, knob);
  Html rows;
  for (const auto& [share, knob] : ranked) {
    rows += Markup(R"(<code>{0}</code><i style="--share:{1:.0f}%"></i><span>{1:.0f}%</span>)", knob,
                   100 * share);
  }
  return Markup(R"(<div class="bars">{}</div>)", rows);
}

}  // namespace tiletune
