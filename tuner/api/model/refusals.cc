#include "tuner/api/model/refusals.h"

#include <algorithm>

#include "common/text.h"

namespace tiletune::api {
namespace {

using model::Cause;
using model::Unsupported;

constexpr size_t kMaxGroupsOfACause = 12;
constexpr size_t kMaxNameLetters = 100;

std::string_view RemedyFor(Cause cause) {
  switch (cause) {
    case Cause::kUnsupported:
      return "export the model without these, or with other settings or types; "
             "onnx.utils.extract_model cuts a model before a node";
    case Cause::kRunTimeSize:
      return "every size needs a bound, and some must be fixed; give each its --dim, export with "
             "constants for what decides them, or cut the model before these with "
             "onnx.utils.extract_model";
    case Cause::kLimit:
      return "these are beyond tiletune's limits; use smaller shapes, or a smaller --dim";
    case Cause::kInvalid:
      return "these make no sense at the given shapes; check each --dim, and that ONNX Runtime "
             "runs the file";
  }
  ReportBug("unknown cause");
}

// Without the names, shapes and numbers that differ from node to node.
std::string Gist(const Unsupported& node) {
  std::string gist = node.type;
  bool is_quoted = false;
  for (const char c : node.reason) {
    if (c == '\'') is_quoted = !is_quoted;
    if (!is_quoted && std::isalpha(static_cast<unsigned char>(c)) != 0) gist += c;
  }
  return gist;
}

struct Group {
  const Unsupported* first;
  int64_t count = 0;
};

std::string Describe(const Group& group) {
  const Unsupported& node = *group.first;
  std::string line = fmt::format(
      "  {} '{}'{}: {}", Abridge(node.type, kMaxNameLetters), Abridge(node.node, kMaxNameLetters),
      group.count > 1 ? fmt::format(" and {} more", group.count - 1) : "", node.reason);
  if (!node.inputs.empty() && node.reason.find("'" + node.inputs[0] + "'") == std::string::npos)
    line += fmt::format(", and depends on the model's input '{}'{}", node.inputs[0],
                        node.inputs.size() > 1 ? " and others" : "");
  return Printable(line);
}

}  // namespace

std::vector<std::string> ListUnsupported(const std::vector<Unsupported>& nodes) {
  std::map<Cause, std::vector<Group>> by_cause;
  std::map<std::pair<Cause, std::string>, size_t> places;
  for (const Unsupported& node : nodes) {
    std::vector<Group>& groups = by_cause[node.cause];
    const auto [place, is_new] = places.try_emplace({node.cause, Gist(node)}, groups.size());
    if (is_new) groups.push_back({&node});
    ++groups[place->second].count;
  }
  std::vector<std::string> lines;
  for (const auto& [cause, groups] : by_cause) {
    int64_t left_out = 0;
    for (size_t i = 0; i < groups.size(); ++i) {
      if (i < kMaxGroupsOfACause) {
        lines.push_back(Describe(groups[i]));
      } else {
        left_out += groups[i].count;
      }
    }
    if (left_out > 0)
      lines.push_back(
          fmt::format("  and {}, which model stats --json lists", Count(left_out, "other node")));
    lines.push_back(fmt::format("  -> {}", RemedyFor(cause)));
  }
  return lines;
}

}  // namespace tiletune::api
