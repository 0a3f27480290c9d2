// Chains of steps that run a strip of rows at a time, so that what passes between them stays in the
// cache. Strips repeat the rows where a window overlaps them, so only a measurement can say if it
// pays.

#include "tuner/model/passes/passes.h"
#include "tuner/model/passes/row_tiling.h"

namespace tiletune::model {
namespace {

constexpr size_t kMaxChainSteps = 4;
constexpr int64_t kMaxStrips = 32;

// Each is the steps around one or more results that would crowd the cache.
std::vector<std::vector<int>> FindChains(const Graph& graph, int64_t cache_bytes) {
  const std::vector<std::set<int>> readers = graph.Readers();
  const auto is_inner = [&](int id) {
    const int reader = *readers[id].begin();
    return readers[id].size() == 1 && reader != Graph::kCaller && CanBeCut(graph[id]) &&
           CanBeCut(graph[reader]) && 2 * graph[id].bytes().high() > cache_bytes;
  };
  std::vector<std::vector<int>> chains;
  std::set<int> taken;
  for (const int id : graph.Steps()) {
    if (taken.contains(id)) continue;
    std::vector<int> chain = {id};
    while (chain.size() < kMaxChainSteps && is_inner(chain.back()) &&
           !taken.contains(*readers[chain.back()].begin()))
      chain.push_back(*readers[chain.back()].begin());
    // It should end where the data is small again.
    while (chain.size() > 2 &&
           graph[chain.back()].bytes().high() > graph[chain.rbegin()[1]].bytes().high())
      chain.pop_back();
    if (chain.size() == 1) continue;
    taken.insert(chain.begin(), chain.end());
    chains.push_back(chain);
  }
  return chains;
}

}  // namespace

Overlaps RunInStrips(Graph& graph, int64_t cache_bytes, Decisions& decisions) {
  Overlaps overlaps;
  for (const std::vector<int>& chain : FindChains(graph, cache_bytes)) {
    Question question{Topic::kStrips, {"1"}};
    std::string site = "strips of";
    int64_t largest = 0;
    for (const int id : chain) {
      const auto* call = graph[id].As<KernelCall>();
      site += " " + (call != nullptr ? Spell(Tunable(call->workload))
                                     : "map:" + FormatDims(graph[id].shape));
      question.labels.insert(graph[id].location.node);
      largest = std::max(largest, graph[id].bytes().high());
    }
    const int64_t most = std::min(kMaxStrips, RowsOf(graph[chain.back()]));
    for (const int64_t share : {2, 4}) {
      const std::string count =
          std::to_string(std::min(CeilDiv(share * largest, cache_bytes), most));
      if (count != question.options.back()) question.options.push_back(count);
    }
    if (const size_t chosen = decisions.Decide(site, question); chosen > 0)
      graph.Redefine(chain.back(),
                     CutChain(graph, chain, std::stoll(question.options[chosen]), &overlaps));
  }
  return overlaps;
}

}  // namespace tiletune::model
