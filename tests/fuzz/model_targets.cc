// ONNX files, from their bytes to the steps that would run, and the edits of them.

#include <onnx/defs/parser.h>

#include "common/error.h"
#include "common/files.h"
#include "common/text.h"
#include "tests/fuzz/proto_mutator.h"
#include "tests/fuzz/targets.h"
#include "tuner/api/model/dims.h"
#include "tuner/model/edits/edits.h"
#include "tuner/model/model.h"
#include "tuner/model/onnx/onnx_file.h"
#include "tuner/model/size.h"

namespace tiletune::fuzz {
namespace {

constexpr size_t kLargestSeed = 4096;

// The rewrites need several nodes, which ONNX's own cases seldom have.
constexpr const char* kNetwork = R"(<ir_version: 8, opset_import: ["" : 17]>
  network (float[1,3,8,8] image, int32[N,4] extra) => (float[1,4] scores, uint8[1,2,8,8] mask) {
    w = Constant<value = float[2,3,1,1] {1, 2, 3, 4, 5, 6}>()
    half = Constant<value = float {0.5}>()
    zero = Constant<value = uint8 {3}>()
    m = Constant<value = float[2,4] {1, 2, 3, 4, 5, 6, 7, 8}>()
    features = Conv(image, w)
    positive = Relu(features)
    mask = QuantizeLinear(positive, half, zero)
    rounded = DequantizeLinear(mask, half, zero)
    pooled = GlobalAveragePool(rounded)
    row = Flatten(pooled)
    product = MatMul(row, m)
    scaled = Mul(product, half)
    more = Cast<to = 1>(extra)
    sum = Add(scaled, more)
    scores = Softmax(sum)
  })";

constexpr const char* kStream = R"(<ir_version: 8, opset_import: ["" : 17]>
  stream (float[1,4] x, float[1,4] h, float[2,4] past_k, float[2,4] past_v)
      => (float[1,4] y, float[1,4] next, float[2,4] present_k, float[2,4] present_v) {
    next = Add(h, x)  y = Relu(next)  present_k = Add(past_k, x)  present_v = Mul(past_v, x) })";

std::string Serialized(const char* text) {
  onnx::ModelProto proto;
  Require(onnx::OnnxParser::Parse(proto, text).IsOK(), "the network does not parse");
  return proto.SerializeAsString();
}

void WriteAndPlan(model::OnnxGraph graph) {
  MustSucceed([&] {
    WriteOnnx(graph, ScratchPath("written.onnx"));
    model::ReadOnnx(ScratchPath("written.onnx"));
  });
  for (const std::string& name : SymbolicDims(graph)) graph.ranges[name] = {0, 9};
  MeasureModel(graph, *Lower(graph));
  PlanModel(graph, {}).Workloads();
}

void ReadModel(const std::string& bytes) {
  WriteAndPlan(model::ReadOnnx(ScratchFile("model.onnx", bytes)));
}

Seeds ModelSeeds() {
  Seeds seeds = {Serialized(kNetwork)};
  for (const auto& folder : ListFolder(NODE_CASES "/node")) {
    if (folder.string().find("_expanded") != std::string::npos) continue;
    onnx::ModelProto proto;
    proto.ParseFromString(ReadFile(folder / "model.onnx"));
    seeds.push_back(proto.SerializeAsString());
    // Shapes and axes must be constants, and the cases have them as inputs.
    onnx::GraphProto& graph = *proto.mutable_graph();
    for (int i = graph.input_size() - 1; i > 0; --i) {
      if (!graph.input(i).type().has_tensor_type()) continue;
      onnx::TensorProto& constant = *graph.add_initializer();
      constant.ParseFromString(ReadFile(folder / fmt::format("test_data_set_0/input_{}.pb", i)));
      constant.set_name(graph.input(i).name());
      graph.mutable_input()->DeleteSubrange(i, 1);
    }
    if (graph.initializer_size() > 0) seeds.push_back(proto.SerializeAsString());
  }
  std::erase_if(seeds, [](const std::string& seed) { return seed.size() > kLargestSeed; });
  return seeds;
}

std::string MutateModel(const std::string& bytes, unsigned seed) {
  onnx::ModelProto proto;
  if (!proto.ParseFromString(bytes)) return bytes;
  MutateMessage(proto, seed);
  return proto.SerializeAsString();
}

// A line for each --state.
void ReadStates(const std::string& text) {
  static const model::OnnxGraph kGraph =
      model::ReadOnnx(ScratchFile("stream.onnx", Serialized(kStream)));
  model::OnnxGraph graph = kGraph;
  api::ModelOptions options;
  options.states = Split(text, '\n');
  api::Observer silent;
  api::SetOptions(graph, "stream.onnx", options, {"", silent});
  WriteAndPlan(graph);
}

Seeds StateSeeds() { return {"next=h", "present_*=past_*\nnext=h", "present_k=past_v"}; }

// A line for each edit, with tabs between its kind and its arguments.
void ReadEdits(const std::string& text) {
  static const model::OnnxGraph kGraph =
      model::ReadOnnx(ScratchFile("network.onnx", Serialized(kNetwork)));
  std::vector<std::pair<std::string, model::Words>> edits;
  for (const std::string& line : Split(text, '\n')) {
    const model::Words words = Split(line, '\t');
    const auto kind = std::ranges::find(model::EditKinds(), words[0], &model::EditKind::name);
    if (kind == model::EditKinds().end() || kind->arguments.size() + 1 != words.size())
      throw InputError("the command line would have refused this");
    edits.emplace_back(words[0], model::Words(words.begin() + 1, words.end()));
  }
  model::OnnxGraph graph = kGraph;
  ApplyEdits(graph, edits);
  WriteAndPlan(graph);
}

Seeds EditSeeds() {
  return {"rename\tscores\tout\nerase\tmask\ndescribe\tout\tWords\ndescribe-model\tMore",
          "transpose\timage\t0,2,3,1\ntranspose\tmask\tnchw:nhwc",
          "last\tscores\t-1",
          "split\timage\taxis=1,parts=3\nsplit\tscores\taxis=-1,sizes=1/3",
          "camera\timage\tnv12,stride=16,range=full,order=bgr,divisor=255,mean=1/2/3,std=4/5/6",
          "camera\timage\tnv21,range=video\ncrop\timage\tmax=32x16,filter=nearest,pad=border",
          "crop\timage\tmax=16x16,pad=1/2/3,layout=nchw",
          "remove\tcast"};
}

}  // namespace

std::vector<FuzzTarget> ModelTargets() {
  return {{"onnx", ReadModel, ModelSeeds, MutateModel},
          {"edits", ReadEdits, EditSeeds},
          {"states", ReadStates, StateSeeds}};
}

}  // namespace tiletune::fuzz
