#include "proto/builds.h"

#include "proto/table_writer.h"

namespace tiletune {

std::vector<PackagedModel> RankBuilds(std::vector<PackagedModel> builds, const TtMachine& machine,
                                      TtBuildKind kind,
                                      std::array<char, kTtMessageBytes>* reasons) {
  Tables tables;
  std::vector<const TtTarget*> targets;
  for (const PackagedModel& build : builds)
    targets.push_back(tables.Add<TtTarget>(TtTargetOf(build)));
  std::vector<int> order(builds.size());
  std::array<char, kTtMessageBytes> unwanted{};
  order.resize(
      OrThrow(TtRankBuilds(targets.data(), static_cast<int>(targets.size()), &machine, kind,
                           order.data(), (reasons != nullptr ? *reasons : unwanted).data())));
  std::vector<PackagedModel> ranked;
  for (const int i : order) ranked.push_back(std::move(builds[i]));
  return ranked;
}

}  // namespace tiletune
