// Past a documented limit, the refusal comes before the memory and the work that it would take.

#include "common/files.h"
#include "common/text.h"
#include "tests/support/model_commands.h"

namespace tiletune {
namespace {

void CheckRefusedCheaply(const std::string& line, const std::string& reason) {
  Words command = TiletuneCommand(line);
#ifndef TILETUNE_SANITIZED
  command.insert(command.begin(), {"prlimit", "--data=536870912", "--cpu=10"});
#endif
  const Finished finished = Process(command).Wait();
  CAPTURE(line.substr(0, 200));
  CHECK((finished.status == 1 || finished.status == 2));
  CHECK_THAT(finished.err, Says(reason) && !Says("ran out of memory"));
}

std::string CompileLine(const std::string& model) {
  WriteModel(model);
  return "model compile model.onnx -o model.ttpkg";
}

TEST_CASE("a workload past a limit is refused cheaply") {
  const Sandbox sandbox;
  std::string sizes = "1";
  for (int i = 2; i <= 1000; ++i) sizes += fmt::format("/{}", i);
  CheckRefusedCheaply(fmt::format("tune dense:m={0},n={0},k={0}", sizes), "10000");
  CheckRefusedCheaply("tune dense:m=2147483648,n=1,k=1", "2147483647");
  CheckRefusedCheaply("tune dense:m=2147483647,n=2147483647,k=2147483647", "smaller shape");
  CheckRefusedCheaply("tune dense:m=4000,n=4000,k=100000", "smaller shape");
  CheckRefusedCheaply("run dense:m=20000,n=20000,k=1", "smaller shape");
  CheckRefusedCheaply("run dense:m=1,n=1000000,k=1000000", "smaller shape");
  CheckRefusedCheaply("run conv:h=30000,w=30000,c=64,n=64,kernel=3x3", "smaller");
  CheckRefusedCheaply("run dense:m=1,n=1,k=65794,dtype=u8", "65793");
  CheckRefusedCheaply("run dense:m=1,n=1,k=1,epilogue=" + Join(Words(9, "tanh"), "+"), "8");
}

TEST_CASE("an array that claims more than its file holds is refused cheaply") {
  const Sandbox sandbox;
  WriteFile("vast.npy", FormatNpy({Element::kF32, {40000, 40000}, ""}));
  CheckRefusedCheaply("run dense:m=1,n=1,k=1 --input data=vast.npy", "vast.npy");
}

TEST_CASE("a model past a limit is refused cheaply") {
  const Sandbox sandbox;
  WriteFile("vast.onnx", "");
  std::filesystem::resize_file("vast.onnx", 3L << 30);
  CheckRefusedCheaply("model stats vast.onnx", "2 GiB");

  const auto relu = [](const std::string& shape) {
    return CompileLine(fmt::format("(float[{0}] x) => (float[{0}] y) {{ y = Relu(x) }}", shape));
  };
  CheckRefusedCheaply(relu(Join(Words(13, "2"), ",")), "12");
  CheckRefusedCheaply(relu("65536,32768"), "elements");
  CheckRefusedCheaply(CompileLine(fmt::format("(float[2] x) => (float[2] y) {{ y = Sum({}) }}",
                                              Join(Words(4097, "x"), ","))),
                      "4096");
  CheckRefusedCheaply(CompileLine(R"((float[1,1,2] x) => (float[1,1,1000000000] y) {
      sizes = Constant<value = int64[3] {1, 1, 1000000000}>()
      y = Resize(x, , , sizes) })"),
                      "Resize");
  CheckRefusedCheaply(CompileLine(R"((float[1] x) => (float[30000,30000] y) {
      shape = Constant<value = int64[2] {30000, 30000}>()
      ones = ConstantOfShape<value = float[1] {1}>(shape)
      y = Add(x, ones) })"),
                      "operations");
  CheckRefusedCheaply(CompileLine(R"((float[1] x) => (float[12000,12000] y) {
      shape = Constant<value = int64[2] {12000, 12000}>()
      ones = ConstantOfShape<value = float[1] {1}>(shape)
      square = MatMul(ones, ones)
      y = Add(x, square) })"),
                      "operations");
  WriteModel("(float[1,3,20000,20000] x) => (float[1,3,20000,20000] y) { y = Relu(x) }");
  CheckRefusedCheaply("model edit model.onnx --camera x nv12 -o edited.onnx", "16000");
}

}  // namespace
}  // namespace tiletune
