#include "tuner/model/edits/edits.h"

#include <algorithm>

#include "common/text.h"
#include "tuner/model/edits/editor.h"

namespace tiletune::model {
namespace {

using Edits = std::vector<std::pair<std::string, Words>>;

bool IsImage(const std::string& kind) { return kind == "camera" || kind == "crop"; }

std::string Quote(const std::string& kind, Words arguments) {
  std::ranges::transform(arguments, arguments.begin(), ShellQuote);
  return fmt::format("--{} {}", kind, Join(arguments, " "));
}

// The arguments of TakeImage. The first edit's partner, if it has one, is taken out of the list.
Words JoinImageEdits(Edits& edits, std::string& quoted) {
  Words joined = {edits[0].second.at(0), "", ""};
  const auto take = [&](const std::pair<std::string, Words>& edit) {
    if (Trim(edit.second.at(1)).empty()) throw InputError("its options are empty; see --help");
    joined[edit.first == "camera" ? 1 : 2] = edit.second[1];
  };
  take(edits[0]);
  const auto partner = std::ranges::find_if(edits, [&](const auto& edit) {
    return IsImage(edit.first) && edit.first != edits[0].first && edit.second.at(0) == joined[0];
  });
  if (partner == edits.end()) return joined;
  quoted += " " + Quote(partner->first, partner->second);
  take(*partner);
  edits.erase(partner);
  return joined;
}

}  // namespace

const std::vector<EditKind>& EditKinds() {
  static const std::vector<EditKind> kKinds = {
      {"rename", {"NAME", "NEW"}, "Rename an input or an output", Rename},
      {"erase", {"NAME"}, "Erase an output, or an input that nothing reads", Erase},
      {"describe", {"NAME", "TEXT"}, "Describe an input or an output", DescribeEdge},
      {"describe-model", {"TEXT"}, "Describe the model", DescribeModel},
      {"transpose",
       {"NAME", "ORDER"},
       "Reorder the axes of an input or an output, as in 0,2,3,1 or nchw:nhwc",
       TransposeEdge},
      {"split",
       {"NAME", "OPTIONS"},
       "Split an input or an output into several, as in axis=1,parts=3 or axis=-1,sizes=4/80",
       SplitEdge},
      {"last",
       {"OUTPUT", "AXIS"},
       "Compute only the last position of an output along an axis, as in: logits 1",
       KeepLast},
      {"camera",
       {"INPUT", "OPTIONS"},
       "Make an input take camera frames: nv12, nv21 or grey, then any of stride=N, "
       "range=video|full, order=rgb|bgr, "
       "divisor=255, mean=A/B/C, std=A/B/C and layout=nchw|nhwc",
       TakeImage},
      {"crop",
       {"INPUT", "OPTIONS"},
       "Resize a region that is given at run time: max=1920x1080, then any of "
       "filter=bilinear|nearest, pad=N|A/B/C|border and layout=nchw|nhwc",
       TakeImage},
      {"remove",
       {"WHAT"},
       "Remove each quantize, dequantize, cast or transpose next to an input or an output, or one "
       "node by its name",
       RemoveAtEdges}};
  return kKinds;
}

EditReport ApplyEdits(OnnxGraph& graph, Edits edits) {
  Editor editor(graph);
  EditReport report;
  for (; !edits.empty(); edits.erase(edits.begin())) {
    const auto [name, arguments] = edits[0];
    const auto kind = std::ranges::find(EditKinds(), name, &EditKind::name);
    std::string quoted = Quote(name, arguments);
    try {
      Require(kind != EditKinds().end(), "unknown edit");
      if (arguments.size() != kind->arguments.size())
        throw InputError("it takes {}", Join(kind->arguments, " and "));
      report.done.push_back(
          kind->apply(editor, IsImage(name) ? JoinImageEdits(edits, quoted) : arguments));
    } catch (const InputError& error) {
      throw InputError("cannot apply {}: {}", quoted, error.what());
    }
    SortNodes(graph);
  }
  report.warnings = editor.warnings;
  return report;
}

}  // namespace tiletune::model
