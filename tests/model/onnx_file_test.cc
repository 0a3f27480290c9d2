#include "tuner/model/onnx/onnx_file.h"

#include <onnx_format.pb.h>

#include <random>

#include "common/files.h"
#include "tests/support/catch.h"
#include "tests/support/errors.h"
#include "tests/support/models.h"
#include "tests/support/shell.h"
#include "tests/support/tensors.h"
#include "tuner/model/model.h"

namespace tiletune::model {
namespace {

namespace fs = std::filesystem;

// Writes models/model.onnx, as `change` leaves it, and says what is wrong with it.
std::string ComplaintAbout(const std::function<void(onnx::GraphProto&)>& change) {
  fs::create_directories("models");
  WriteOnnx(ParseModel("(float[2] x, float[2] w) => (float[2] y) { a = Add(x, w) y = Relu(a) }"),
            "models/model.onnx");
  onnx::ModelProto proto;
  REQUIRE(proto.ParseFromString(ReadFile("models/model.onnx")));
  change(*proto.mutable_graph());
  WriteFile("models/model.onnx", proto.SerializeAsString());
  return Complaint([] { ReadOnnx("models/model.onnx"); });
}

std::string ComplaintAboutData(const std::map<std::string, std::string>& keys) {
  return ComplaintAbout([&](onnx::GraphProto& graph) {
    onnx::TensorProto& weight = *graph.mutable_initializer(0);
    weight.clear_raw_data();
    weight.set_data_location(onnx::TensorProto::EXTERNAL);
    for (const auto& [key, value] : keys) {
      weight.add_external_data()->set_key(key);
      weight.mutable_external_data()->rbegin()->set_value(value);
    }
  });
}

TEST_CASE("external data is read from the model's folder, and from nowhere else") {
  const Sandbox sandbox;
  fs::create_directories("models/data");
  WriteFile("models/data/w.bin", Floats({1, 2, 3}).bytes);
  WriteFile("outside.bin", Floats({1, 2}).bytes);
  fs::create_symlink("../outside.bin", "models/link.bin");

  REQUIRE(ComplaintAboutData({{"location", "data/w.bin"}, {"offset", "4"}}) == "(accepted)");
  CHECK(ValuesOf(*ReadOnnx("models/model.onnx").constants.at("w")) == Numbers{2, 3});
  for (const std::string& outside :
       Words{"../outside.bin", fs::absolute("outside.bin"), "link.bin"})
    CHECK_THAT(ComplaintAboutData({{"location", outside}}), Says("outside the model's folder"));
  CHECK_THAT(ComplaintAboutData({{"location", "gone.bin"}}), Says("'gone.bin' is missing"));
  CHECK_THAT(ComplaintAboutData({{"location", "data/w.bin"}, {"offset", "8"}}),
             Says("runs past the end"));
}

TEST_CASE("a graph that makes no sense is refused with the reason") {
  const Sandbox sandbox;
  using Proto = onnx::GraphProto;
  CHECK(ComplaintAbout([](Proto& g) { g.mutable_node()->SwapElements(0, 1); }) == "(accepted)");
  CHECK_THAT(ComplaintAbout([](Proto& g) { g.mutable_node(0)->set_input(0, "y"); }), Says("cycle"));
  CHECK_THAT(ComplaintAbout([](Proto& g) { g.mutable_node(0)->set_input(0, "z"); }), Says("'z'"));
  CHECK_THAT(ComplaintAbout([](Proto& g) { g.mutable_initializer(0)->set_dims(0, 3); }),
             Says("'w' has 8 bytes"));
  CHECK_THAT(ComplaintAbout([](Proto& g) { g.mutable_initializer(0)->set_dims(0, 1LL << 40); }),
             Says("elements"));
  fs::resize_file("models/model.onnx", 3LL << 30);
  CHECK_THAT(Complaint([] { ReadOnnx("models/model.onnx"); }), Says("over 2 GiB"));
}

TEST_CASE("a file that is cut short is refused, and one that is damaged does no harm") {
  const Sandbox sandbox;
  WriteOnnx(ParseModel(R"((float[1,2,4,4] x, float[2,2,1,1] w) => (float[] y) {
    shape = Constant<value = int64[2] {4,-1}>()
    a = Conv<strides = [2,1]>(x, w)  b = Transpose<perm = [0,2,3,1]>(a)
    c = Reshape(b, shape)  y = Softmax<axis = 1>(c) })"),
            "model.onnx");
  const std::string whole = ReadFile("model.onnx");
  const auto plan = [](const std::string& bytes) {
    WriteFile("model.onnx", bytes);
    return Complaint([] { PlanModel(ReadOnnx("model.onnx"), {}); });
  };
  for (size_t size = 0; size < whole.size(); ++size)
    CHECK_THAT(plan(whole.substr(0, size)), Says("cut short"));
  std::mt19937_64 random(5);
  for (int i = 0; i < 1500; ++i) {
    std::string damaged = whole;
    damaged[random() % whole.size()] =
        static_cast<char>(random() % 2 == 0 ? random() : random() % 9);
    CHECK_NOTHROW(plan(damaged));
  }
}

TEST_CASE("a model that is saved again keeps its nameless dimensions and their denotations") {
  const Sandbox sandbox;
  WriteOnnx(ParseModel("(float[2,4] x) => (float[2,4] y) { y = Abs(x) }"), "model.onnx");
  onnx::ModelProto before;
  REQUIRE(before.ParseFromString(ReadFile("model.onnx")));
  onnx::TypeProto& type = *before.mutable_graph()->mutable_input(0)->mutable_type();
  auto& dim = *type.mutable_tensor_type()->mutable_shape()->mutable_dim(0);
  dim.clear_dim_value();
  dim.set_denotation("DATA_BATCH");
  WriteFile("model.onnx", before.SerializeAsString());
  WriteOnnx(ReadOnnx("model.onnx"), "out.onnx");
  onnx::ModelProto after;
  REQUIRE(after.ParseFromString(ReadFile("out.onnx")));
  CHECK(after.graph().input(0).type().SerializeAsString() == type.SerializeAsString());
}

TEST_CASE("a model that is saved again keeps what its functions and its own nodes rely on") {
  const Sandbox sandbox;
  WriteOnnx(ParseModel("(float[2] x) => (float[2] y) { a = Abs(x) y = Neg(a) }", 13), "model.onnx");
  onnx::ModelProto model;
  REQUIRE(model.ParseFromString(ReadFile("model.onnx")));
  onnx::FunctionProto& function = *model.add_functions();
  function.add_opset_import()->set_domain("com.example");
  onnx::NodeProto& constant = *function.add_node();
  onnx::TensorProto& weight = *constant.add_attribute()->mutable_t();
  weight.set_data_type(onnx::TensorProto::FLOAT);
  weight.set_data_location(onnx::TensorProto::EXTERNAL);
  weight.add_external_data()->set_key("location");
  weight.mutable_external_data(0)->set_value("w.bin");
  WriteFile("w.bin", "four");
  model.mutable_graph()->mutable_node(0)->set_overload("fast");
  model.mutable_graph()->mutable_node(0)->mutable_unknown_fields()->AddLengthDelimited(99, "new");
  model.mutable_graph()->mutable_node(1)->set_op_type("Gelu");
  WriteFile("model.onnx", model.SerializeAsString());

  WriteOnnx(ReadOnnx("model.onnx"), "out.onnx");
  REQUIRE(model.ParseFromString(ReadFile("out.onnx")));
  CHECK(model.opset_import().rbegin()->domain() == "com.example");
  CHECK(model.functions(0).node(0).attribute(0).t().raw_data() == "four");
  CHECK(model.graph().node(0).overload() == "fast");
  CHECK(model.graph().node(0).unknown_fields().field_count() == 1);
  CHECK(model.graph().node(1).domain().empty());
}

TEST_CASE("a standard opset that only a function imports is the model's") {
  const Sandbox sandbox;
  WriteOnnx(ParseModel("(float[2] x) => (float[2] y) { y = Neg(x) }"), "model.onnx");
  onnx::ModelProto model;
  REQUIRE(model.ParseFromString(ReadFile("model.onnx")));
  model.clear_opset_import();
  model.add_opset_import()->set_domain("local");
  model.add_functions()->add_opset_import()->set_version(11);
  WriteFile("model.onnx", model.SerializeAsString());
  CHECK(ReadOnnx("model.onnx").opset == 11);
}

}  // namespace
}  // namespace tiletune::model
