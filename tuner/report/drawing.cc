#include "tuner/report/drawing.h"

#include <algorithm>

#include "common/text.h"

namespace tiletune {
namespace {

// In pixels.
constexpr double kBoxWidth = 350;
constexpr double kBoxHeight = 24;
constexpr double kRowHeight = 36;
constexpr double kLaneWidth = 9;
constexpr double kMargin = 10;

constexpr size_t kMaxLanes = 12;
constexpr size_t kMaxNameLetters = 36;

struct Box {
  std::string name;
  // Empty for one of the model's inputs or outputs.
  std::optional<size_t> step;
  std::vector<size_t> sources;
};

// An input comes just before its first reader, and an output just after its writer.
std::vector<Box> ListBoxes(const model::Profile& profile) {
  std::vector<Box> boxes;
  std::map<std::string, size_t> inputs;
  std::vector<size_t> box_of;
  for (const model::LayerProfile& layer : profile.layers) {
    Box box{layer.name, box_of.size()};
    for (const size_t read : layer.reads) box.sources.push_back(box_of[read]);
    for (const std::string& input : layer.inputs) {
      if (inputs.try_emplace(input, boxes.size()).second) boxes.push_back({input});
      box.sources.push_back(inputs[input]);
    }
    box_of.push_back(boxes.size());
    boxes.push_back(box);
    for (const std::string& output : layer.outputs)
      boxes.push_back({output, std::nullopt, {box_of.back()}});
  }
  return boxes;
}

double MiddleOf(size_t row) {
  return kMargin + kBoxHeight / 2 + kRowHeight * static_cast<double>(row);
}

// A link that passes other boxes goes round them in a lane, which all from one box share.
class Links {
 public:
  explicit Links(const std::vector<Box>& boxes) {
    std::vector<size_t> last_reader(boxes.size());
    for (size_t row = 0; row < boxes.size(); ++row) {
      for (const size_t source : boxes[row].sources) last_reader[source] = row;
    }
    std::vector<size_t> lane_of(boxes.size());
    for (size_t row = 0; row < boxes.size(); ++row) {
      for (const size_t source : boxes[row].sources) Add(source, row, lane_of[source]);
      if (last_reader[row] > row + 1) lane_of[row] = TakeLane(row, last_reader[row]);
    }
  }

  double width() const { return kLaneWidth * static_cast<double>(busy_until_.size() + 1); }
  const Html& paths() const { return paths_; }

 private:
  size_t TakeLane(size_t from, size_t until) {
    auto lane = std::ranges::find_if(busy_until_, [&](size_t row) { return row <= from; });
    if (lane == busy_until_.end()) {
      lane = busy_until_.size() < kMaxLanes ? busy_until_.insert(lane, 0)
                                            : std::ranges::min_element(busy_until_);
    }
    *lane = std::max(*lane, until);
    return lane - busy_until_.begin();
  }

  void Add(size_t from, size_t to, size_t lane) {
    if (to == from + 1) {
      paths_ += Markup(R"(<path d="M{:g} {:g}v{:g}"/>)", kMargin + kBoxWidth / 2,
                       MiddleOf(from) + kBoxHeight / 2, kRowHeight - kBoxHeight);
      return;
    }
    paths_ +=
        Markup(R"(<path d="M{0:g} {1:g}h{2:g}V{3:g}H{0:g}"/>)", kMargin + kBoxWidth,
               MiddleOf(from) + 4, kLaneWidth * static_cast<double>(lane + 1), MiddleOf(to) - 4);
  }

  std::vector<size_t> busy_until_;
  Html paths_;
};

Html DrawBox(const model::Profile& profile, const Box& box, size_t row, double longest) {
  const double y = MiddleOf(row);
  if (!box.step) {
    return Markup(R"(<g class="port"><title>{}</title><rect x="{:g}" y="{:g}" width="{:g}" )"
                  R"(height="{:g}" rx="12"/><text x="{:g}" y="{:g}">{}</text></g>)",
                  box.name, kMargin, y - kBoxHeight / 2, kBoxWidth, kBoxHeight,
                  kMargin + kBoxWidth / 2, y + 4, Abridge(box.name, kMaxNameLetters));
  }
  const model::LayerProfile& layer = profile.layers[*box.step];
  return Markup(R"(<a href="#step{0}" class="{1}"><title>{0}: {2}, {3} on {1}</title>)"
                R"(<rect x="{4:g}" y="{5:g}" width="{6:g}" height="{7:g}" rx="4" )"
                R"(fill-opacity="{8:.2f}"/><text x="{9:g}" y="{10:g}">{11}</text>)"
                R"(<text class="last" x="{12:g}" y="{10:g}">{13}</text></a>)",
                *box.step, layer.backend, layer.name, layer.operators, kMargin, y - kBoxHeight / 2,
                kBoxWidth, kBoxHeight, 0.03 + 0.52 * layer.seconds / longest, kMargin + 8, y + 4,
                Abridge(layer.Title(), kMaxNameLetters), kMargin + kBoxWidth - 8,
                FormatSeconds(layer.seconds));
}

}  // namespace

Html DrawGraph(const model::Profile& profile) {
  const std::vector<Box> boxes = ListBoxes(profile);
  const Links links(boxes);
  const double longest = profile.LongestSeconds();
  Html body = links.paths();
  for (size_t row = 0; row < boxes.size(); ++row)
    body += DrawBox(profile, boxes[row], row, longest);
  Html keys;
  for (const char* backend : {"cpu", "vulkan", "copy"}) {
    if (std::ranges::count(profile.layers, backend, &model::LayerProfile::backend) > 0)
      keys += Markup(R"(<span class="key {0}">{0}</span>)", backend);
  }
  return Markup(R"(<p class="keys">{0}<span>stronger is slower</span></p>)"
                R"(<svg class="graph" width="{1:g}" height="{2:g}" role="img" )"
                R"(aria-label="The model's layers">{3}</svg>)",
                keys, kMargin + kBoxWidth + links.width(), MiddleOf(boxes.size()) - kRowHeight / 2,
                body);
}

}  // namespace tiletune
