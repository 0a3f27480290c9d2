// ONNX's own test cases. Each passes, or is refused as refusals.txt says.

#include <algorithm>
#include <cmath>
#include <set>

#include <fstream>
#include "common/error.h"
#include "common/files.h"
#include "common/text.h"
#include "tests/support/catch.h"
#include "tests/support/lavapipe.h"
#include "tests/support/models.h"
#include "tests/support/shell.h"
#include "tuner/model/lower.h"
#include "tuner/model/onnx/onnx_file.h"
#include "tuner/model/onnx/tensors.h"

namespace tiletune::model {
namespace {

namespace fs = std::filesystem;

// Debian's are those of ONNX 1.12, and so have the older opsets.
const fs::path kOldCases = "/usr/share/libonnx-testdata/data";
const std::vector<std::pair<std::string, fs::path>> kSuites = {
    {"node", NODE_CASES "/node"},
    {"uncounted node", NODE_CASES "/uncounted"},
    {"node of ONNX 1.12", kOldCases / "node"},
    {"pytorch-converted", kOldCases / "pytorch-converted"},
    {"pytorch-operator", kOldCases / "pytorch-operator"},
    {"simple", kOldCases / "simple"}};

std::set<fs::path> FoldersIn(const fs::path& folder) {
  return {fs::directory_iterator(folder), fs::directory_iterator()};
}

Tensors ReadTensors(const fs::path& folder, const std::vector<Declaration>& ports,
                    const std::string& kind) {
  Tensors tensors;
  for (int i = 0; const Declaration& port : ports) {
    const fs::path file = folder / "test_data_set_0" / fmt::format("{}_{}.pb", kind, i++);
    if (!port.element) continue;
    onnx::TensorProto proto;
    REQUIRE(proto.ParseFromString(ReadFile(file)));
    tensors[port.name] = TakeTensor(proto);
  }
  return tensors;
}

// Gives the inputs their shapes, and freezes each on which another shape depends.
void Specialise(OnnxGraph& graph, const Tensors& inputs) {
  for (Declaration& input : graph.inputs) {
    if (const auto given = inputs.find(input.name); given != inputs.end())
      input.dims.emplace(given->second.shape.begin(), given->second.shape.end());
  }
  for (size_t before = SIZE_MAX;
       std::exchange(before, graph.inputs.size()) > graph.inputs.size();) {
    const std::unique_ptr<Lowered> lowered = Lower(graph);
    for (const Unsupported& node : lowered->unsupported) {
      for (const std::string& name : node.inputs) Freeze(graph, name, inputs.at(name));
    }
  }
}

// Those of ONNX's own runner, unless the case has its own.
struct Tolerances {
  explicit Tolerances(const fs::path& folder) {
    const std::string name = folder.filename();
    // Spelled out, these take the logarithm of a sum that has been rounded to 1.
    if (name.find("_small_lo") != std::string::npos && name.find("_expanded") != std::string::npos)
      return;
    std::ifstream(folder / "tolerances") >> relative >> absolute;
    // Where the answer is 0, these expect NumPy's rounding error of 1.9e-7.
    if (name.starts_with("test_dft_inverse")) absolute = 2e-7;
  }

  double relative = 1e-3;
  double absolute = 1e-7;
};

void CheckOutputs(const Tensors& got, const Tensors& expected, const Tolerances& tolerances) {
  REQUIRE(got.size() == expected.size());
  for (const auto& [name, tensor] : expected) {
    const Tensor& ours = got.at(name);
    CAPTURE(name, ours.shape, tensor.shape);
    size_t wrong = ours.element != tensor.element || ours.shape != tensor.shape ? 1 : 0;
    for (size_t i = 0; i < tensor.size() && wrong == 0; ++i) {
      const double x = ours.At(i);
      const double y = tensor.At(i);
      const double slack = IsReal(tensor.element) && std::isfinite(y)
                               ? tolerances.absolute + tolerances.relative * std::abs(y)
                               : 0;
      if (x == y || std::abs(x - y) <= slack || (std::isnan(x) && std::isnan(y))) continue;
      UNSCOPED_INFO("element " << i << " is " << x << ", not " << y);
      ++wrong;
    }
    CHECK(wrong == 0);
  }
}

// ONNX has since corrected its cases of a Resize that shrinks with aligned corners, and of a
// MaxUnpool with a shape.
Tensors ExpectedOf(const fs::path& folder, const OnnxGraph& graph, const Tensors& inputs) {
  const std::string name = folder.filename();
  const bool is_corrected =
      name == "test_maxunpool_export_with_output_shape" ||
      (name.starts_with("test_resize_downsample_scales") && name.ends_with("align_corners"));
  if (!is_corrected || exists(folder / "tolerances"))
    return ReadTensors(folder, graph.outputs, "output");
  const Sandbox sandbox;
  return RunInOnnxRuntime(folder / "model.onnx", inputs);
}

// Why it is refused, or nothing if it has run.
std::optional<std::string> RunCase(Rig& rig, const fs::path& folder) {
  OnnxGraph graph = ReadOnnx(folder / "model.onnx");
  const Tensors inputs = ReadTensors(folder, graph.inputs, "input");
  Specialise(graph, inputs);
  const std::unique_ptr<Lowered> lowered = Lower(graph);
  if (const std::vector<Unsupported>& nodes = lowered->unsupported; !nodes.empty())
    return fmt::format("{}: {}", nodes[0].type, nodes[0].reason);
  Tensors expected = ExpectedOf(folder, graph, inputs);
  // These expect NumPy's random numbers, so the two ways can only be held to each other.
  if (folder.filename().string().starts_with("test_bernoulli"))
    expected = RunInterpreted(graph, inputs);
  CheckOutputs(RunInterpreted(graph, inputs), expected, Tolerances(folder));
  CheckOutputs(RunCompiled(rig, graph, inputs), expected, Tolerances(folder));
  return std::nullopt;
}

TEST_CASE("ONNX's own cases pass, or are refused by name", "[slow]") {
  Rig rig;
  std::string summary;
  for (const auto& [suite, root] : kSuites) {
    std::map<std::string, int> refusals;
    int passed = 0;
    const std::set<fs::path> folders = FoldersIn(root);
    for (const fs::path& folder : folders) {
      INFO(suite << " " << folder.filename());
      std::optional<std::string> refusal;
      CHECK_NOTHROW(refusal = RunCase(rig, folder));
      ++(refusal ? refusals[*refusal] : passed);
    }
    summary += fmt::format("{}: {} of {} pass\n", suite, passed, folders.size());
    for (const auto& [reason, count] : refusals) summary += fmt::format("{:4} {}\n", count, reason);
  }
  CheckGolden("model/refusals.txt", summary);
}

// One in so many, as a driver compiles slowly.
void CheckOnGpu(int first, int step) {
  const Lavapipe lavapipe;
  Rig rig = Rig::ForGpu();
  int tried = 0;
  int passed = 0;
  for (int i = 0; const auto& [suite, root] : kSuites) {
    for (const fs::path& folder : FoldersIn(root)) {
      if (i++ % step != first) continue;
      INFO(suite << " " << folder.filename());
      ++tried;
      CHECK_NOTHROW(passed += RunCase(rig, folder) ? 0 : 1);
    }
  }
  CHECK(passed > tried * 2 / 3);
}

TEST_CASE("the largest and the least of bools are found on a GPU") {
  const Lavapipe lavapipe;
  Rig rig = Rig::ForGpu();
  for (const char* name : {"test_reduce_max_bool_inputs", "test_reduce_min_bool_inputs"})
    CHECK_FALSE(RunCase(rig, kSuites.front().second / name));
}

TEST_CASE("some of ONNX's own cases pass on a GPU", "[slow]") { CheckOnGpu(0, 23); }
TEST_CASE("ONNX's own cases pass on a GPU, 1 of 4", "[full]") { CheckOnGpu(0, 4); }
TEST_CASE("ONNX's own cases pass on a GPU, 2 of 4", "[full]") { CheckOnGpu(1, 4); }
TEST_CASE("ONNX's own cases pass on a GPU, 3 of 4", "[full]") { CheckOnGpu(2, 4); }
TEST_CASE("ONNX's own cases pass on a GPU, 4 of 4", "[full]") { CheckOnGpu(3, 4); }

}  // namespace
}  // namespace tiletune::model
