// From a graph with a value for each node to one with as few steps as pay. None of these changes
// what the caller sees. Only Winograd's and a conversion change more than rounding does.
#pragma once

#include "tuner/model/graph/decisions.h"
#include "tuner/model/graph/graph.h"

namespace tiletune::model {

// How far a rewrite may change a result: not at all, by rounding, or by more.
enum class Math : uint8_t { kStrict, kUsual, kFast };

// The narrower numbers that the user has asked for, as the options spell them. Empty for none.
struct Conversion {
  std::string weights;
  std::string precision;
  std::string act;
  // It changes no product, and so does not count as asked.
  std::string state;

  bool is_asked() const { return !weights.empty() || IsNarrowPrecision() || !act.empty(); }
  bool IsNarrowPrecision() const { return !precision.empty() && precision != "f32"; }
};

struct PlanOptions {
  Math math = Math::kUsual;
  int64_t max_workspace_bytes = INT64_MAX;
  Conversion conversion;
  // Is shown the graph as it was lowered, and after each pass.
  std::function<void(std::string_view pass, const Graph&)> after_pass;
};

// The passes that suit any device, in order, and in two parts. The graph is verified after each.
// The first is a conversion, if one is asked for. It is slow, and leaves nothing to decide.
void Convert(Graph& graph, const PlanOptions& options);
void Optimise(Graph& graph, const PlanOptions& options, Decisions& decisions);

// Where a value has several forms, it becomes one of them.
void ChooseForms(Graph& graph, Decisions& decisions);

// A weight that the file has in halves, bytes or nibbles stays so. It goes to a kernel that takes
// it, or else is widened at each run. An embedding is widened a row at a time.
void KeepWeightsNarrow(Graph& graph, Math math);

// Rounds the weights of products and embeddings, and changes the type that products are computed
// in.
void ConvertTypes(Graph& graph, const Conversion& conversion);

// Says how each state's symbols go from run to run. One that is only ever joined with more along an
// axis gets room to grow, and is appended to where it lies; in a branch, it may also be kept or
// written afresh there. Those are stored as halves if that is asked for. Throws InputError if an
// output cannot be its input's next value.
void KeepState(Graph& graph, bool as_halves);

// Two products with a softmax between them become one kernel, which also takes in whatever is done
// to the scores.
void FuseAttention(Graph& graph, Decisions& decisions);

// Products of one input by several weights become one, where that saves quantising the input again,
// or in a decoder with a cache.
void JoinProjections(Graph& graph, Decisions& decisions);

// A quantiser writes scales as floats, though those of a model that was trained in 16 bits lose
// nothing as halves. They are a fifth of a 4-bit weight.
void NarrowScales(Graph& graph);

// Reshapes, transposes and slices become part of whatever reads them, and each map is stored in the
// order in which its largest input is. So the channels stay last from one convolution to the next.
void ChooseLayouts(Graph& graph, Decisions& decisions);

// A 3x3 convolution becomes 16 or 36 smaller products, between two maps, unless those would not
// fit in the workspace. An output then feels the rounding, and any NaN, of pixels outside its
// window.
void UseWinograd(Graph& graph, int64_t max_bytes);

// Bytes that are each a long formula of one other byte are looked up in a table instead.
void TabulateBytes(Graph& graph);

// A map joins its one reader, where that takes each element in order.
void FuseChains(Graph& graph);

// What follows a kernel moves into its epilogue, as far as there are steps for it.
void FuseSteps(Graph& graph);

// So does the rest of a map, if it is a small formula on each element.
void FuseFormulas(Graph& graph, Decisions& decisions);

// A map is computed where it is read, if that is cheaper than to store it.
void FuseTheRest(Graph& graph);

// A map that only goes into a cache, as a key's rotation does, is computed as it is appended.
void FuseAppends(Graph& graph);

// Of checks that would fail in just the same runs, as each layer's of a decoder, the first stays.
void DropRepeatedChecks(Graph& graph);

// Each output becomes the result of a step of its own, which is a copy if it has to be.
void GiveOutputsSteps(Graph& graph);

// For a GPU: a reduction that one workgroup could not share among all its readers becomes a step.
void SetReductionsApart(Graph& graph);

// For a CPU with so much cache of its own, and only where a measurement has said so.
Overlaps RunInStrips(Graph& graph, int64_t cache_bytes, Decisions& decisions);

// For a CPU: a norm, a gate or a rotation becomes the prologue of the one kernel that reads it.
void FusePrologues(Graph& graph, const Overlaps& overlaps, Decisions& decisions);

// Where more than so many bytes would be alive at once, a chain of steps is computed a row tile at
// a time, so that what lies within it is never whole. Row tiles repeat the rows where they overlap.
// It stops at the limit, or when it can get no nearer, and returns how many chains it has cut.
int TileRows(Graph& graph, int64_t max_bytes, int64_t max_tiles);

}  // namespace tiletune::model
