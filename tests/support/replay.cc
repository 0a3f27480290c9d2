#include "tests/support/replay.h"

#include <algorithm>
#include <cmath>
#include <sstream>

#include "common/files.h"
#include "common/text.h"

namespace tiletune {

Recording::Recording(const std::filesystem::path& file) : name(file.stem()) {
  const std::vector<std::string> lines = Split(Trim(ReadFile(file)), '\n');
  std::string workload;
  std::string isa;
  Target& target = task.device.target;
  std::istringstream(lines[0]) >> workload >> isa >> target.l1_bytes >> target.l2_bytes;
  task.workload = ParseWorkloads(workload).at(0);
  target.isa = FindIsa(isa);
  if (isa == kVulkanIsa)
    target.gpu = {.kind = GpuKind::kSoftware, .threads = 1024, .shared_bytes = 32768};
  Overrides overrides{.pins = ParseConfig(lines[2])};
  for (const std::string& rule : Split(lines[1], ' ')) {
    if (!rule.empty()) overrides.splits.push_back(ParseSplitRule(rule));
  }
  space = SearchSpace(task.ToProblem(), overrides);

  std::vector<double> all;
  for (const std::string& line : std::span(lines).subspan(3)) {
    const std::vector<std::string> words = Split(line, ' ');
    Config config;
    for (size_t i = 0; i < space.knobs.size(); ++i)
      config.push_back({space.knobs[i].name, ParseValue(words.at(i), "")});
    all.push_back(costs[Spell(config)] = ParseReal(words.back()).value());
  }
  std::ranges::sort(all);
  for (auto& [config, cost] : costs) cost = std::max(1.0, cost / all.at(2));
  space.constraints.push_back({"recorded", "", [recorded = costs](const Config& config) {
                                 return recorded.contains(Spell(config));
                               }});
  std::erase_if(space.seeds, [&](const Point& point) { return !space.Admits(point); });
}

std::vector<Recording> Recording::All() {
  std::vector<Recording> all;
  for (const std::filesystem::path& file : ListFolder(TEST_SOURCES "/tuner/recordings"))
    all.emplace_back(file);
  return all;
}

Evaluation Replay::Next(const std::optional<std::string>& incumbent) {
  std::vector<std::string> pair = {in_flight_.front()};
  in_flight_.pop_front();
  ++trials_;
  if (!trials_to_near_best_ && recording_.costs.at(pair[0]) <= 1.03) trials_to_near_best_ = trials_;
  if (incumbent) pair.push_back(*incumbent);
  return Time(pair, 16);
}

std::vector<Measurement> Replay::Time(std::span<const std::string> configs, int rounds) {
  const auto uniform = [&] { return static_cast<double>(random_() % 1024) / 1024; };
  std::vector<Measurement> measurements;
  for (const std::string& config : configs) measurements.push_back({config});
  for (int round = 0; round < rounds; ++round) {
    for (Measurement& m : measurements) {
      if (uniform() < (is_in_burst_ ? 0.3 : 0.1)) is_in_burst_ = !is_in_burst_;
      const double drift = 1.1 + 0.1 * std::sin(static_cast<double>(++samples_) / 500);
      const double heat = trials_ >= overheats_at.value_or(INT64_MAX) ? 1.8 : 1;
      const double noise = 1 + uniform() * (is_in_burst_ ? 0.6 : 0.01);
      m.samples.push_back(1e-4 * recording_.costs.at(m.config) * drift * heat * noise);
    }
  }
  return measurements;
}

double WinningCost(const Recording& recording, Replay& replay, const std::string& strategy,
                   int64_t seed, Budget budget) {
  Log log = Log::InMemory();
  const SearchResult result = Tune(
      {recording.task, recording.space, {.strategy = strategy, .seed = seed}, budget}, replay, log);
  return recording.costs.at(result.best.value().config);
}

}  // namespace tiletune
