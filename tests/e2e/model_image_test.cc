// model edit's camera and crop, in ONNX Runtime and compiled, against NumPy.

#include "common/text.h"
#include "tests/support/errors.h"
#include "tests/support/lavapipe.h"
#include "tests/support/model_commands.h"
#include "tests/support/tensors.h"

namespace tiletune {
namespace {

struct Shot {
  // Width, height and stride; and x, y, width and height.
  Numbers frame;
  Numbers region;
};

struct ImageCase {
  std::string camera;
  std::string crop;
  int opset = 17;
  Shape shape = {1, 3, 5, 7};
  bool has_channels_last = false;
};

// The model hands on what it is given, as NCHW.
model::OnnxGraph EditImage(const ImageCase& c) {
  WriteOnnx(ParseModel(
                fmt::format(
                    "(float{} image) => (float[] y) {{ y = {} }}", model::FormatDims(c.shape),
                    c.has_channels_last ? "Transpose<perm = [0,3,1,2]>(image)" : "Identity(image)"),
                c.opset),
            "plain.onnx");
  TiletuneJson("model edit plain.onnx -o model.onnx" +
               (c.crop.empty() ? "" : " --crop image " + c.crop) +
               (c.camera.empty() ? "" : " --camera image " + c.camera));
  return model::ReadOnnx("model.onnx");
}

Tensors InputsFor(const model::OnnxGraph& graph, const Shot& shot) {
  Tensors inputs = RandomInputs(graph);
  if (!inputs.contains("image_frame")) return inputs;
  inputs["image_frame"] = TensorOf(Element::kI32, shot.frame);
  inputs["image_region"] = TensorOf(Element::kI32, shot.region);
  return inputs;
}

// For the inputs that ONNX Runtime has last been given.
Tensors ExpectedOf(const ImageCase& c, const model::OnnxGraph& graph) {
  const size_t first = c.has_channels_last ? 1 : 2;
  Words command = {TEST_PYTHON,
                   std::string(TEST_SOURCES) + "/support/frames.py",
                   fmt::format("image={}x{}", c.shape[first + 1], c.shape[first]),
                   fmt::format("channels={}", c.shape[c.has_channels_last ? 3 : 1]),
                   fmt::format("inputs={}", graph.inputs.size()),
                   c.has_channels_last ? "last=1" : "last="};
  for (const std::string& option :
       Split((c.camera.empty() ? "" : "format=") + c.camera + "," + c.crop, ',')) {
    if (!option.empty()) command.push_back(option);
  }
  Succeed(command);
  return {{"y", ParseNpy(ReadFile("expected.npy"), Element::kF32, "expected.npy")}};
}

void CheckImage(const ImageCase& c, const std::vector<Shot>& shots) {
  CAPTURE(c.camera, c.crop, c.opset);
  const Sandbox sandbox;
  const Lavapipe lavapipe;
  const model::OnnxGraph graph = EditImage(c);
  Rig cpu;
  Rig gpu = Rig::ForGpu();
  const model::Compilation on_cpu = CompileFor(cpu, graph);
  const model::Compilation on_gpu = CompileFor(gpu, graph);
  for (const Shot& shot : shots) {
    CAPTURE(shot.frame, shot.region);
    const Tensors inputs = InputsFor(graph, shot);
    const Tensors theirs = RunInOnnxRuntime("model.onnx", inputs);
    const Tensors expected = ExpectedOf(c, graph);
    CheckClose(theirs, expected, 1e-5);
    CheckClose(RunCompiled(cpu, on_cpu, inputs), expected, 1e-5);
    CheckClose(RunCompiled(gpu, on_gpu, inputs), expected, 1e-5);
  }
}

TEST_CASE("frames of each format and range become a model's image, at odd sizes too", "[slow]") {
  CheckImage({"nv12,range=video", ""}, {{}});
  CheckImage({"nv21,stride=11,range=full,order=bgr", "", 7}, {{}});
  CheckImage({"nv12,range=full,stride=16,divisor=255,mean=0.485/0.456/0.406,std=0.229/0.224/0.225",
              "",
              11,
              {2, 6, 8, 3},
              true},
             {{}});
  CheckImage({"grey,stride=9,mean=128", "", 9, {1, 1, 5, 7}}, {{}});
  CheckImage({"grey,range=video", "", 13}, {{}});
}

TEST_CASE("a region is resized wherever it lies, from a frame of any size", "[slow]") {
  const ImageCase c =
      GENERATE(ImageCase{"nv12,range=video,stride=48,divisor=255", "max=41x31,pad=114"},
               ImageCase{"nv21,range=video,order=bgr", "max=48x31,filter=nearest,pad=border", 7},
               ImageCase{"", "max=48x31,pad=border", 12, {2, 6, 8, 3}, true},
               ImageCase{"", "max=48x31,filter=nearest,pad=1/2/3", 10});
  CheckImage(c, {{{41, 31, 48}, {0, 0, 41, 31}},
                 {{19, 13, 19}, {3, 5, 4, 3}},
                 {{20, 14, 23}, {-6, 9, 31, 17}},
                 {{1, 1, 1}, {-1, -1, 3, 3}},
                 {{20, 14, 20}, {100, -90, 10, 10}},
                 {{20, 14, 20}, {4, 4, 0, 9}},
                 {{20, 14, 20}, {4, 4, 5, -2}}});
}

TEST_CASE("a frame or a region beyond the limits fails the run, and says which") {
  const Sandbox sandbox;
  const Lavapipe lavapipe;
  const model::OnnxGraph graph = EditImage({"nv12,range=full,stride=48", "max=40x30"});
  Rig rig(GENERATE(as<std::string>(), "", "vulkan"));
  const model::Compilation compiled = CompileFor(rig, graph);
  const auto complaint = [&](const Shot& shot) {
    return Complaint([&] { RunCompiled(rig, compiled, InputsFor(graph, shot)); });
  };
  for (const Numbers& frame : std::vector<Numbers>{{41, 30, 48},
                                                   {40, 31, 48},
                                                   {40, 30, 49},
                                                   {40, 30, 39},
                                                   {0, 30, 48},
                                                   {9, -1, 9},
                                                   {9, 9, 2e9}})
    CHECK_THAT(complaint({frame, {0, 0, 4, 4}}), Says("the frame must be from 1x1 to 40x30"));
  CHECK_THAT(complaint({{40, 30, 48}, {0, 0, 70000, 4}}), Says("the region must have values"));
  CHECK(complaint({{40, 30, 48}, {-65535, 65535, 65535, 65535}}) == "(accepted)");
}

TEST_CASE("with no --input, a check looks at the whole of a frame") {
  const Sandbox sandbox;
  EditImage({"nv12,range=full,stride=48", "max=40x30"});
  const auto compiled = TiletuneJson("model compile model.onnx -o model.ttpkg --advice");
  for (const auto& row : compiled["advice"]) {
    if (row["node"].get<std::string>().starts_with("the ")) CHECK(row["backend"] == "cpu");
  }
  TiletuneJson("model run model.ttpkg --check model.onnx --time 1ms");
  EditImage({"nv21,range=full,stride=48", "max=40x30"});
  CHECK(Tiletune("model run model.ttpkg --check model.onnx").status == 1);
}

TEST_CASE("an image of bytes is rounded, and its batch stays symbolic") {
  const Sandbox sandbox;
  WriteModel("(uint8[n,2,2,1] image) => (uint8[n,2,2,1] y) { y = Identity(image) }", "plain.onnx");
  const auto edited = TiletuneJson("model edit plain.onnx -o model.onnx --crop image max=4x4");
  CHECK(edited["inputs"][0]["shape"] == nlohmann::json{"n", 4, 4, 1});
  Numbers pixels(16);
  pixels[0] = 7;
  pixels[15] = 255;
  const Tensors inputs = {{"image", TensorOf(Element::kU8, pixels, {1, 4, 4, 1})},
                          {"image_frame", TensorOf(Element::kI32, {4, 4, 4})},
                          {"image_region", TensorOf(Element::kI32, {0, 0, 4, 4})}};
  CHECK(ValuesOf(RunInOnnxRuntime("model.onnx", inputs).at("y")) == Numbers{2, 0, 0, 64});
}

}  // namespace
}  // namespace tiletune
