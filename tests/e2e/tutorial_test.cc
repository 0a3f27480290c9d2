// The commands of docs/tutorial.md, as they stand there.

#include "common/text.h"
#include "tests/support/lavapipe.h"
#include "tests/support/model_commands.h"

namespace tiletune {
namespace {

std::string ShellBlocks(const std::string& page) {
  std::string script;
  bool is_inside = false;
  for (const std::string& line : Split(page, '\n')) {
    if (line.starts_with("```")) is_inside = line == "```sh";
    if (is_inside && line != "```sh") script += line + "\n";
  }
  return script;
}

// Green in the middle square, and red on both sides of it.
std::string Frame() {
  std::string frame;
  const auto add_rows = [&](int rows, const std::string& side, const std::string& middle) {
    for (int pair = 0; pair < rows * 320; ++pair)
      frame += pair % 320 < 40 || pair % 320 >= 280 ? side : middle;
  };
  add_rows(480, "\x51\x51", "\x91\x91");
  add_rows(240, "\x5a\xf0", "\x36\x22");
  return frame;
}

TEST_CASE("the tutorial goes from an ONNX file to a C program that classifies a frame", "[slow]") {
  const Sandbox sandbox;
  const Lavapipe lavapipe;
  // Each class is a colour, and its score is how much of that there is.
  WriteModel(R"((float[1,3,16,16] image) => (float[1,3] scores) {
    same = Constant<value = float[3,3] {1,0,0, 0,1,0, 0,0,1}>()
    a = GlobalAveragePool(image)  b = Flatten(a)  scores = Gemm(b, same) })");
  WriteFile("frame.nv12", Frame());
  std::filesystem::copy(TEST_SOURCES "/../docs/examples/camera.c", ".");
  const std::string prefix = std::filesystem::absolute("installed");
  Succeed({"cmake", "--install", BuiltProgram(".."), "--prefix", prefix});
  const Variable path("PATH", prefix + "/bin:" + std::getenv("PATH"));
  const Variable packages("PKG_CONFIG_PATH", prefix + "/lib/pkgconfig");
  const Variable libraries("LD_LIBRARY_PATH", prefix + "/lib");

  const std::string said =
      Succeed({"sh", "-ec", ShellBlocks(ReadFile(TEST_SOURCES "/../docs/tutorial.md"))});
  // (1 - 0.456) / 0.224.
  CHECK_THAT(said, Says("class 1 scores 2.43, on "));
  CHECK_THAT(ReadFile("perf.html"), Says("frames a second"));
}

}  // namespace
}  // namespace tiletune
