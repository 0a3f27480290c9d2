// Chooses the chains to cut into row tiles. A cut is judged by the steps that it touches, and each
// sweep makes many, so the work is in proportion to the model.

#include <algorithm>
#include <numeric>

#include "common/interrupt.h"
#include "tuner/model/passes/passes.h"
#include "tuner/model/passes/row_tiling.h"

namespace tiletune::model {
namespace {

// The steps that a chain may have before and after the tensor that it is meant to shrink.
constexpr size_t kMaxBefore = 2;
constexpr size_t kMaxAfter = 3;

// What a step costs beyond its work, in operations.
constexpr double kStepCost = 1e5;

using Chain = std::vector<int>;

// What is alive while each of some steps runs.
struct Occupancy {
  // The caller has the outputs.
  Occupancy(const Graph& graph, std::vector<int> order)
      : steps(std::move(order)), bytes(steps.size()), large(steps.size()) {
    for (size_t i = 0; i < steps.size(); ++i) {
      for (const int read : graph[steps[i]].Reads()) {
        if (const auto life = lives.find(read); life != lives.end()) life->second.last = i;
      }
      places[steps[i]] = i;
      lives[steps[i]] = {i, i};
    }
    for (const NamedValue& output : graph.outputs) lives.erase(output.value);
    for (const auto& [id, life] : lives) {
      for (size_t i = life.first; i <= life.last; ++i) bytes[i] += graph[id].bytes().high();
    }
    for (const auto& [id, life] : lives) {
      for (size_t i = life.first; i <= life.last; ++i) {
        if (4 * graph[id].bytes().high() >= bytes[i]) large[i].push_back(id);
      }
    }
  }

  struct Life {
    size_t first;
    size_t last;
  };

  std::vector<int> steps;
  // By step: all that is alive, and the values that are a quarter of that or more.
  std::vector<int64_t> bytes;
  std::vector<std::vector<int>> large;
  // By value.
  std::map<int, size_t> places;
  std::map<int, Life> lives;
};

double OperationsOf(const Value& value) {
  const auto* map = value.As<Map>();
  return kStepCost +
         (map != nullptr ? 4 * CountOperations(*map) : value.As<KernelCall>()->workload->Flops());
}

// One pass over the steps that are beyond the limit, the fullest first. Its cuts are of chains that
// do not overlap, so that none changes what another gains.
class Sweeper {
 public:
  Sweeper(Graph& graph, int64_t max_bytes, int64_t max_tiles)
      : graph_(graph), max_bytes_(max_bytes), max_tiles_(max_tiles) {}

  // Returns how many cuts it has made. There is no use in going below a step that cannot be
  // lowered.
  int Run() {
    std::vector<size_t> fullest(now_.steps.size());
    std::iota(fullest.begin(), fullest.end(), 0);
    std::ranges::stable_sort(fullest, std::greater(),
                             [&](size_t step) { return now_.bytes[step]; });
    std::erase_if(fullest, [&](size_t step) { return now_.bytes[step] <= max_bytes_; });
    std::map<size_t, std::set<Chain>> chains_at;
    for (const size_t step : fullest) chains_at[step] = ChainsAt(step);

    int cuts = 0;
    for (const size_t step : fullest) {
      if (is_touched_[step]) continue;
      const std::set<Chain>& chains = chains_at[step];
      if (std::ranges::any_of(chains, [&](const Chain& chain) { return IsTouched(chain); }))
        continue;
      const std::optional<Cut> cut = BestCut(chains, step);
      if (!cut) break;
      std::ranges::fill(StepsOf(cut->chain), 1);
      graph_.Redefine(cut->chain.back(), CutChain(graph_, cut->chain, cut->tiles));
      ++cuts;
    }
    return cuts;
  }

 private:
  struct Cut {
    // By how much the chain's steps pass the limit, and then the work that the cut adds.
    std::pair<int64_t, double> merit;
    Chain chain;
    int64_t tiles;
  };

  std::span<char> StepsOf(const Chain& chain) {
    const size_t first = now_.places.at(chain.front());
    return std::span(is_touched_).subspan(first, now_.places.at(chain.back()) + 1 - first);
  }

  bool IsTouched(const Chain& chain) { return std::ranges::count(StepsOf(chain), 1) > 0; }

  bool IsInner(int id) const {
    return now_.lives.contains(id) && readers_[id].size() == 1 &&
           !readers_[id].contains(Graph::kCaller) && CanBeCut(graph_[id]);
  }

  // Those through a large value, in which each step but the last is read only by the next.
  std::set<Chain> ChainsAt(size_t step) const {
    std::set<Chain> chains;
    for (const int id : now_.large[step]) {
      for (Chain start = {id}; IsInner(start[0]) && start.size() <= 1 + kMaxBefore;) {
        for (Chain chain = start;
             IsInner(chain.back()) && chain.size() < start.size() + kMaxAfter;) {
          chain.push_back(*readers_[chain.back()].begin());
          if (CanBeCut(graph_[chain.back()])) chains.insert(chain);
        }
        std::vector<int> reads = graph_[start[0]].Reads();
        std::erase_if(reads, [&](int read) { return !IsInner(read); });
        if (reads.empty()) break;
        start.insert(start.begin(),
                     std::ranges::max(reads, {}, [&](int r) { return graph_[r].bytes().high(); }));
      }
    }
    return chains;
  }

  // What stays alive throughout the row tiles, which run where the chain's last step did: all that
  // was alive then but for the chain's own values, and all that the chain reads.
  int64_t BytesBeside(const Chain& chain) const {
    const size_t end = now_.places.at(chain.back());
    std::set<int> values;
    for (const int id : chain) {
      values.insert(id);
      std::ranges::copy(graph_[id].Reads(), std::inserter(values, values.end()));
    }
    int64_t bytes = now_.bytes[end];
    for (const int id : values) {
      const auto life = now_.lives.find(id);
      if (life == now_.lives.end()) continue;
      if (life->second.last >= end) bytes -= graph_[id].bytes().high();
      if (std::ranges::count(chain, id) == 0) bytes += graph_[id].bytes().high();
    }
    return bytes;
  }

  // The graph is left as it was.
  Cut Try(const Chain& chain, int64_t tiles) {
    const int first_new = graph_.size();
    const int joined = graph_.Add(CutChain(graph_, chain, tiles));
    // The last step stays one, even if its row tiles turn out to read only constants.
    const auto is_new = [&](int id) {
      return id == joined || (id >= first_new && !graph_[id].is_constant);
    };
    Occupancy within(graph_, InOrder(graph_, {&joined, 1}, is_new));
    if (!now_.lives.contains(chain.back())) within.bytes.back() -= graph_[joined].bytes().high();
    double work = 0;
    for (const int id : within.steps) work += OperationsOf(graph_[id]);
    for (const int id : chain) work -= OperationsOf(graph_[id]);
    graph_.Truncate(first_new);
    const int64_t peak = BytesBeside(chain) + std::ranges::max(within.bytes);
    return {{std::max<int64_t>(peak - max_bytes_, 0), work}, chain, tiles};
  }

  std::optional<Cut> BestCut(const std::set<Chain>& chains, size_t step) {
    const int64_t peak = now_.bytes[step];
    std::optional<Cut> best;
    for (const Chain& chain : chains) {
      // A cut must gain a sixteenth, or reach the limit.
      int64_t bar = std::max<int64_t>(peak - std::max<int64_t>(peak / 16, 1) - max_bytes_, 0);
      const int64_t most = std::min(max_tiles_, RowsOf(graph_[chain.back()]));
      for (int64_t tiles = 2; tiles <= most && bar >= 0; tiles *= 2) {
        ThrowIfInterrupted();
        const Cut cut = Try(chain, tiles);
        const int64_t excess = cut.merit.first;
        if (excess > bar) continue;
        bar = excess == 0 ? -1 : std::max<int64_t>(excess - (excess + max_bytes_) / 16, 0);
        if (!best || cut.merit < best->merit) best = cut;
      }
    }
    return best;
  }

  Graph& graph_;
  const int64_t max_bytes_;
  const int64_t max_tiles_;
  // As the sweep began.
  const Occupancy now_{graph_, graph_.Steps()};
  const std::vector<std::set<int>> readers_ = graph_.Readers();
  // By step.
  std::vector<char> is_touched_ = std::vector<char>(now_.steps.size());
};

}  // namespace

int TileRows(Graph& graph, int64_t max_bytes, int64_t max_tiles) {
  int cuts = 0;
  while (const int more = Sweeper(graph, max_bytes, max_tiles).Run()) cuts += more;
  return cuts;
}

}  // namespace tiletune::model
