#include "tuner/report/page.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "common/text.h"
#include "tuner/report/charts.h"
#include "tuner/report/overview.h"

namespace tiletune {
namespace {

// Beyond these a page is too heavy to open, and too long to read.
constexpr size_t kMaxSearches = 2000;
constexpr size_t kMaxCauses = 100;

std::optional<double> Gain(const TaskDigest& task) {
  if (!task.best || task.best->default_seconds <= 0) return std::nullopt;
  return task.best->default_seconds / task.best->time.seconds;
}

Html Name(const Setup& setup) {
  return Markup("<bdi>{}</bdi> <small>{}</small>", setup.device, setup.details);
}

Html Link(const LogDigest& digest, size_t task) {
  const Html name = Spelling(Spell(digest.tasks[task].workload));
  return task < kMaxSearches ? Markup(R"(<a href="#search{}">{}</a>)", task, name) : name;
}

Html Card(const Html& title, const Html& body) {
  return Markup("<article><h3>{}</h3>{}</article>\n", title, body);
}

Html Cards(const Html& cards) { return Markup(R"(<div class="cards">{}</div>)", cards); }

Html Totals(const LogDigest& digest) {
  std::set<std::string> workloads;
  std::set<std::string> devices;
  int64_t trials = 0;
  int64_t failures = 0;
  double gains = 0;
  double log_gain = 0;
  for (const TaskDigest& task : digest.tasks) {
    workloads.insert(Spell(task.workload));
    devices.insert(digest.setups[task.setup].device);
    trials += task.trials;
    failures += task.failures;
    gains += Gain(task) ? 1 : 0;
    log_gain += std::log(Gain(task).value_or(1));
  }
  std::vector<Total> totals;
  const auto add = [&](int64_t number, const std::string& noun) {
    totals.push_back({fmt::to_string(fmt::group_digits(number)), noun + (number == 1 ? "" : "s")});
  };
  add(std::ssize(workloads), "workload");
  add(std::ssize(devices), "device");
  add(trials, "trial");
  add(failures, "failure");
  if (gains > 0) {
    totals.push_back({fmt::format("{:.2f}×", std::exp(log_gain / gains)),
                      gains > 1 ? "over the default, geometric mean" : "over the default"});
  }
  return TotalsList(totals);
}

Html ResultCells(const TaskDigest& task, const Setup& setup) {
  Html cells;
  if (!task.best) {
    for (int i = 0; i < 5; ++i) cells += Blank();
    return cells;
  }
  const Record& best = *task.best;
  const double width = 50 * (best.time.high - best.time.low) / best.time.seconds;
  const double share = 100 * ShareOfPeak(task, setup).value_or(0);
  const std::optional<double> gain = Gain(task);
  cells += NumberCell(best.time.seconds, FormatSeconds(best.time.seconds));
  cells += NumberCell(width, fmt::format("{:.1f}%", width));
  cells += best.gflops > 0 ? NumberCell(best.gflops, FormatGflops(best.gflops)) : Blank();
  cells += share > 0 ? NumberCell(share, fmt::format("{:.0f}%", share)) : Blank();
  cells += gain ? NumberCell(*gain, fmt::format("{:.2f}×", *gain)) : Blank();
  return cells;
}

Html BenchResult(const TaskDigest& task) {
  if (!task.best) return Markup(R"(<span class="bad">no kernel has worked</span>)");
  return Markup(R"({} <span class="bad">{}</span>)", Spelling(task.best->config),
                task.best->is_out_of_date ? "out of date"
                : task.best->is_final     ? ""
                                          : "search cut short");
}

Html LayerNames(const std::vector<std::string>& names) {
  if (names.size() <= 1) return names.empty() ? Html() : Path(names[0]);
  Html rest;
  for (const std::string& name : std::span(names).subspan(1))
    rest += Markup("<div>{} </div>", Path(name));
  return Markup("{} <details><summary>and {} more</summary>{}</details>", Path(names[0]),
                names.size() - 1, rest);
}

Section BestKernels(const LogDigest& digest) {
  const bool has_several = digest.setups.size() > 1;
  const bool has_names = !digest.sources.empty();
  std::vector<size_t> order(digest.tasks.size());
  std::iota(order.begin(), order.end(), 0);
  const auto layer_seconds = [&](size_t i) { return digest.tasks[i].LayerSeconds(); };
  std::ranges::stable_sort(order, std::greater(), layer_seconds);

  Html rows;
  for (const size_t i : order) {
    const TaskDigest& task = digest.tasks[i];
    const Setup& setup = digest.setups[task.setup];
    Html cells;
    if (has_names) {
      cells += Markup(R"(<td class="wide">{}</td>)", LayerNames(task.layers));
      cells += task.calls > 0
                   ? TimeCell(layer_seconds(i), task.source_seconds, layer_seconds(order[0]))
                   : Blank();
    }
    cells += Markup(R"(<td class="{}">{}</td>)", has_names ? "wide" : "", Link(digest, i));
    if (has_several) cells += Markup(R"(<td class="name">{}</td>)", Name(setup));
    rows += Markup("<tr>{}{}{}<td class=\"wide\">{}</td></tr>\n", cells, ResultCells(task, setup),
                   NumberCell(static_cast<double>(task.trials), std::to_string(task.trials)),
                   BenchResult(task));
  }
  Html headings = has_names ? Headings({"Layers"}) : Html();
  if (has_names) headings += Headings({"All calls"}, true);
  headings += has_several ? Headings({"Workload", "Device"}) : Headings({"Workload"});
  headings += Headings({"Time", "±", "GFLOP/s", "Of peak", "Gain", "Trials"}, true);
  headings += Headings({"Config"});
  const Setup& only = digest.setups.front();
  return {"best", "Best kernels",
          (has_several ? "" : fmt::format("On {} ({}). ", only.device, only.details)) +
              "A time is the median for one call, with half of its 95% interval. The gain is over "
              "the default config, timed in the same finals.",
          Table(headings, rows)};
}

Html CompareSetups(const LogDigest& digest, size_t first, size_t last) {
  std::vector<double> seconds(digest.setups.size(), HUGE_VAL);
  for (const TaskDigest& task : std::span(digest.tasks).subspan(first, last - first)) {
    if (task.best) seconds[task.setup] = task.best->time.seconds;
  }
  const double least = std::ranges::min(seconds);
  Html cells;
  for (const double own : seconds) {
    cells += own == HUGE_VAL
                 ? Blank()
                 : Markup(R"(<td class="number bar" data-value="{:g}" style="--share:{:.0f}%">)"
                          "{} <small>{:.2f}×</small></td>",
                          own, 100 * least / own, FormatSeconds(own), own / least);
  }
  return Markup("<tr><td>{}</td>{}</tr>\n", Link(digest, first), cells);
}

Section SideBySide(const LogDigest& digest) {
  Html headings = Headings({"Workload"});
  for (const Setup& setup : digest.setups) headings += Heading(Name(setup), true);
  Html rows;
  for (size_t first = 0, last = 0; first < digest.tasks.size(); first = last) {
    while (last < digest.tasks.size() &&
           digest.tasks[last].workload == digest.tasks[first].workload)
      ++last;
    rows += CompareSetups(digest, first, last);
  }
  return {"devices", "Devices side by side",
          "Each best time, and its multiple of the fastest in its row. A longer bar is faster.",
          Table(headings, rows)};
}

Section Rooflines(const LogDigest& digest) {
  Html cards;
  for (size_t i = 0; i < digest.setups.size(); ++i) {
    const auto is_drawn = [&](const TaskDigest& task) {
      return task.setup == i && IsOnRoofline(task);
    };
    if (std::ranges::any_of(digest.tasks, is_drawn))
      cards += Card(Name(digest.setups[i]), RooflineChart(digest, i));
  }
  return {
      "roofline", "Roofline",
      "Each dot is a best kernel, and the lines are the most that probes reached on the device. "
      "A kernel whose tensors stay in a cache can rise above the slope of memory.",
      Cards(cards)};
}

// Our own kernels share their knobs, and each of a user's has others.
Section Knobs(const LogDigest& digest) {
  std::map<std::pair<size_t, std::string>, std::vector<const KnobShares*>> groups;
  for (const TaskDigest& task : digest.tasks) {
    auto& group = groups[{task.setup, task.workload->is_custom() ? Spell(task.workload) : ""}];
    if (!task.knobs.empty()) group.push_back(&task.knobs);
  }
  Html cards;
  for (const auto& [key, group] : groups) {
    KnobShares means;
    for (const KnobShares* shares : group) {
      for (const auto& [knob, share] : *shares)
        means[knob] += share / static_cast<double>(group.size());
    }
    const Html setup = Name(digest.setups[key.first]);
    cards += Card(key.second.empty() ? setup : Markup("{} {}", Spelling(key.second), setup),
                  KnobBars(means));
  }
  return {"knobs", "Knobs that mattered",
          "How much of the variation among the trials' times each knob explains by itself, as a "
          "mean over the workloads. Knobs change together, so the shares need not add up.",
          Cards(cards)};
}

Section Failures(const LogDigest& digest) {
  if (digest.causes.empty()) return {"failures", "Failures", "No trial has failed."};
  Html rows;
  for (const auto& [cause, tasks] :
       std::span(digest.causes).first(std::min(digest.causes.size(), kMaxCauses))) {
    rows += Markup(
        "<tr>{}{}<td class=\"bad\">{}</td><td class=\"wide\"><samp>{}</samp></td>"
        "<td class=\"wide\">{}<br>{}<br>{}</td></tr>\n",
        NumberCell(static_cast<double>(cause.count), std::to_string(cause.count)),
        NumberCell(static_cast<double>(tasks.size()), std::to_string(tasks.size())),
        Name(cause.failure.fault), cause.failure.detail, Link(digest, tasks[0]),
        Name(digest.setups[digest.tasks[tasks[0]].setup]), Spelling(cause.config));
  }
  Html headings = Headings({"Trials", "Searches"}, true);
  headings += Headings({"Outcome", "Message", "Example"});
  std::string explanation = "Messages that differ only in their numbers have one cause.";
  if (digest.causes.size() > kMaxCauses)
    explanation +=
        fmt::format(" These are the {} commonest of {}.", kMaxCauses, digest.causes.size());
  return {"failures", "Failures", explanation, Table(headings, rows)};
}

Section Temperatures(const LogDigest& digest) {
  Html cards;
  for (const auto& [unit, readings] : digest.temperatures)
    cards += Card(Markup("<bdi>{}</bdi>", unit), TemperatureChart(readings));
  return {"temperature", "Temperature",
          digest.temperatures.empty()
              ? "No device has shown its temperature."
              : "Each agent's, as its trials ended. A break in the tuning is drawn a minute long.",
          Cards(cards)};
}

Section Searches(const LogDigest& digest) {
  Html cards;
  for (size_t i = 0; i < std::min(digest.tasks.size(), kMaxSearches); ++i) {
    const TaskDigest& task = digest.tasks[i];
    const Html knobs =
        Markup("<details><summary>Knobs</summary>{}</details>", KnobBars(task.knobs));
    cards += Markup("<article id=\"search{}\"><h3>{}</h3><p>{}</p>{}{}</article>\n", i,
                    Spelling(Spell(task.workload)), Name(digest.setups[task.setup]),
                    ProgressChart(task), task.knobs.empty() ? Html() : knobs);
  }
  std::string explanation =
      "The line is the fastest trial so far, with the device's drift taken out, and the specks are "
      "a sample of the trials. The dot is the winner in the finals, whose timing is more exact.";
  if (digest.tasks.size() > kMaxSearches) {
    explanation += fmt::format(" These are the first {} of {}; name workloads for the others.",
                               kMaxSearches, digest.tasks.size());
  }
  return {"searches", "Best so far", explanation, Cards(cards)};
}

}  // namespace

std::string WritePage(const LogDigest& digest, const std::string& log_name) {
  std::vector<Section> sections = {NextSteps(digest), BestKernels(digest)};
  if (!digest.sources.empty()) sections.insert(sections.begin(), Gains(digest));
  if (digest.setups.size() > 1) sections.push_back(SideBySide(digest));
  if (std::ranges::any_of(digest.tasks, IsOnRoofline)) sections.push_back(Rooflines(digest));
  for (const auto make : {Knobs, Failures, Temperatures, Searches})
    sections.push_back(make(digest));

  Html lead = Totals(digest);
  if (digest.retired_tasks > 0) {
    lead += Markup("<p>Left out: {} of another version of the generator.</p>",
                   Count(digest.retired_tasks, "result"));
  }
  return WriteDocument({log_name, "report", "m=128", lead, sections});
}

bool IsOwnPage(std::string_view start) {
  return start.starts_with("<!doctype html>") && start.find(" · tiletune</title>") != start.npos;
}

}  // namespace tiletune
