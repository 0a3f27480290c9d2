// What is left to measurement: each option is right, and the search takes the fast ones.

#include "tests/support/catch.h"
#include "tests/support/draw.h"
#include "tests/support/lavapipe.h"
#include "tests/support/models.h"
#include "tests/support/tensors.h"
#include "tuner/model/decision_search.h"

namespace tiletune::model {
namespace {

// A first layer, an inverted residual, narrow groups, pools and a norm.
const std::string kSmallNetwork = R"(
  (float[1,3,h,v] x, float[16,3,3,3] w1, float[48,16,1,1] w2, float[48] wb, float[48,1,5,5] w3, float[16,48,1,1] w4,
   float[16,4,3,3] w5, float[16] wn) => (float[] y, float[] z) {
    a = Conv<pads = [1,1,1,1]>(x, w1)
    b = Conv(a, w2, wb)  c = HardSwish(b)
    d = Conv<group = 48, pads = [2,2,2,2]>(c, w3, wb)  e = Relu(d)
    f = Conv(e, w4)  g = Add(f, a)
    i = Conv<group = 4, strides = [2,1], pads = [1,0,1,1]>(g, w5)
    j = MaxPool<kernel_shape = [5,4], pads = [2,2,2,1]>(i)
    y = AveragePool<kernel_shape = [4,4], strides = [2,2], pads = [1,1,2,2]>(j)
    k = Transpose<perm = [0,2,3,1]>(j)  z = LayerNormalization(k, wn) })";

OnnxGraph SmallNetworkAt(int64_t height, int64_t width) {
  OnnxGraph graph = ParseModel(kSmallNetwork);
  SetDims(graph, {{"h", height}, {"v", width}});
  return graph;
}

TEST_CASE("every option gives the same result", "[slow]") {
  const Lavapipe lavapipe;
  const auto [processor, rounds] =
      GENERATE(table<std::string, int>({{"", 4}, {"cortex-a53", 1}, {"vulkan", 2}}));
  if (Skips(processor)) return;
  Rig rig(processor, 2);
  rig.device.target.l2_bytes = 48 << 10;
  const OnnxGraph graph = SmallNetworkAt(29, 22);
  const Tensors inputs = RandomInputs(graph);
  const Tensors expected = RunInterpreted(graph, inputs);
  Draw draw(1);
  for (int round = 0; round < rounds; ++round)
    CheckClose(RunCompiled(rig, CompileFor(rig, graph, {}, &draw), inputs), expected, 1e-4);
}

TEST_CASE("direct convolutions and pools take images of any size", "[slow]") {
  const Lavapipe lavapipe;
  Rig rig(GENERATE("", "vulkan"), 2);
  OnnxGraph graph = ParseModel(kSmallNetwork);
  graph.ranges = {{"h", {2, 40, {36}}}, {"v", {2, 40, {36}}}};
  std::set<std::string> kinds;
  for (const ModelWorkload& layer : PlanModel(graph, {}).Workloads())
    kinds.insert(Split(Spell(layer.workload), ':')[0]);
  CHECK(kinds == std::set<std::string>{"depthwise", "direct_conv", "max_pool", "packed_dense"});
  const Compilation compiled = CompileFor(rig, graph);
  for (const auto& [height, width] : {std::pair(2, 2), {5, 19}, {23, 40}}) {
    const Tensors inputs = RandomInputs(SmallNetworkAt(height, width));
    CheckClose(RunCompiled(rig, compiled, inputs),
               RunInterpreted(SmallNetworkAt(height, width), inputs), 1e-4);
  }
}

TEST_CASE("a layer beyond a direct kernel's limits stays a map") {
  OnnxGraph graph =
      ParseModel("(float[1,1,h,h] x) => (float[] y) { y = MaxPool<kernel_shape = [63,63]>(x) }");
  graph.ranges = {{"h", {63, 20000}}};
  CHECK(PlanModel(graph, {}).unsupported.empty());
}

TEST_CASE("a chain in strips needs less memory, and copies nothing") {
  Rig rig;
  rig.device.target.l2_bytes = 96 << 10;
  const OnnxGraph graph = ParseModel(
      R"((float[1,40,30,8] x, float[48,8,1,1] w1, float[48,1,3,3] w2, float[8,48,1,1] w3) => (float[] y) {
    t = Transpose<perm = [0,3,1,2]>(x)  a = Conv(t, w1)  b = Conv<group = 48, pads = [1,1,1,1]>(a, w2)
    c = Conv(b, w3)  d = Add(c, t)  y = Transpose<perm = [0,2,3,1]>(d) })");
  Decisions usual;
  const Compilation whole = CompileFor(rig, graph, usual);
  const auto strips = std::ranges::find(usual.questions(), Topic::kStrips,
                                        [](const auto& entry) { return entry.second.topic; });
  REQUIRE(strips != usual.questions().end());
  Decisions decisions({{strips->first, strips->second.options.back()}});
  const Compilation cut = CompileFor(rig, graph, decisions);
  CHECK(cut.compiled.program.steps.size() == 3 * std::stoul(strips->second.options.back()));
  CHECK(4 * WorkspaceBytes(cut.compiled.program) < WorkspaceBytes(whole.compiled.program));
  const Tensors inputs = RandomInputs(graph);
  CheckClose(RunCompiled(rig, cut, inputs), RunInterpreted(graph, inputs), 1e-5);
}

// A model of one step for each site, whose time is its option.
class MadeUpModel {
 public:
  std::map<std::string, std::vector<std::string>> sites;
  // What each trial's times are multiplied by, in turn.
  std::function<double(int trial, const std::string& site)> noise = [](int, const std::string&) {
    return 1;
  };
  Topic topic = Topic::kKernel;
  int budget = 100;
  int count = 0;

  Answers Search() {
    const auto run = [&](const Answers& answers) {
      ModelTrial trial{Decisions(answers)};
      for (const auto& [site, options] : sites) {
        const std::string& option = options[trial.decisions.Decide(site, {topic, options, {site}})];
        const std::vector<std::string> steps = Split(option, '+');
        for (const std::string& step : steps)
          trial.steps.push_back({&step == steps.data() ? site : "copy",
                                 topic == Topic::kKernel ? site : "", step,
                                 std::stod(step) * noise(count, site)});
      }
      ++count;
      return trial;
    };
    return SearchDecisions(run({}), {run, [&] { return static_cast<double>(budget - count); }});
  }
};

TEST_CASE("the search tries many sites at once, and takes each one's fastest option") {
  MadeUpModel model{{{"a", {"10", "12", "7", "8"}},
                     {"b", {"10", "11"}},
                     {"c", {"10", "9"}},
                     {"tiny", {"0.01", "0.001"}}}};
  CHECK(model.Search() == Answers{{"a", "7"}, {"c", "9"}});
  CHECK(model.count == 6);
}

TEST_CASE(
    "an option that wins once by luck is not taken, nor one that wins by the device's drift") {
  MadeUpModel model{{{"a", {"10", "11"}}, {"rest", {"30"}}}};
  model.noise = [](int trial, const std::string& site) {
    return trial == 1 && site == "a" ? 0.5 : 1;
  };
  CHECK(model.Search().empty());
  model.count = 0;
  model.noise = [](int trial, const std::string&) { return trial == 1 || trial == 2 ? 0.5 : 1; };
  CHECK(model.Search().empty());
}

TEST_CASE("a form is charged with the copies that it brings about") {
  MadeUpModel model{.sites = {{"a", {"10", "8+3"}}, {"b", {"20"}}, {"c", {"10", "6+2"}}},
                    .topic = Topic::kForm};
  CHECK(model.Search() == Answers{{"c", "6+2"}});
}

TEST_CASE("the search keeps to its budget") {
  MadeUpModel model{.sites = {{"a", {"20", "19", "18", "17", "16", "15", "14", "13"}}},
                    .budget = 7};
  CHECK(model.Search() == Answers{{"a", "17"}});
  CHECK(model.count <= 7);
}

}  // namespace
}  // namespace tiletune::model
