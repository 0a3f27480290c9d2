// The files in released/ were written by the first release. Every later one opens them whole.

#include <filesystem>

#include "agent/runtime/tiletune_runtime.h"
#include "tests/support/lavapipe.h"
#include "tests/support/model_commands.h"

namespace tiletune {
namespace {

struct Released {
  Released() { std::filesystem::copy(TEST_SOURCES "/e2e/released", "."); }

  const Sandbox sandbox;
};

TEST_CASE("a released log gives its results, as a database and as lines") {
  const Released released;
  TiletuneJson("db import log.jsonl --db lines.db");
  for (const std::string log : {"log.db", "lines.db"}) {
    CHECK(BestTimes("--db " + log) == nlohmann::json::parse(ReadFile("best.json")));
    CHECK(TiletuneJson("db check --db " + log)["ok"] == true);
  }
  CHECK(ReadFile("log.db") == ReadFile(TEST_SOURCES "/e2e/released/log.db"));
  CHECK(TiletuneJson("devices --snapshot snapshot.json")["devices"][0]["arch"] == "x86_64");
}

TEST_CASE("released models give their outputs", "[slow]") {
  const Released released;
  const Lavapipe lavapipe;
  const auto read = [](const char* file) {
    return Tensors{{"y", ParseNpy(ReadFile(file), Element::kF32, file)}};
  };
  for (const std::string package : {"cpu.ttpkg", "gpu.ttpkg", "linked.ttpkg"}) {
    if (package == "cpu.ttpkg" && Skips("avx2")) continue;
    TiletuneJson("model run --time 1ms --input x.npy --output got.npy --check tiny.onnx " +
                 package);
    CheckClose(read("got.npy"), read("y.npy"), 1e-5);
  }
}

TEST_CASE("a released shader gives its product") {
  const Lavapipe lavapipe;
  const std::string package = ReadFile(TEST_SOURCES "/e2e/released/kernel.ttpkg");
  const std::unique_ptr<tiletune_program, void (*)(tiletune_program*)> program(
      tiletune_open(package.data(), package.size(), nullptr, 0), tiletune_close);
  REQUIRE(program);
  for (const char* name : {"data", "weight"}) {
    const std::vector<float> twos(tiletune_bytes(program.get(), name) / 4, 2);
    CHECK(tiletune_write(program.get(), name, twos.data(), 4 * twos.size()) == 0);
  }
  std::vector<float> out(size_t{8} * 24);
  CHECK(tiletune_run(program.get()) == 0);
  CHECK(tiletune_read(program.get(), "out", out.data(), 4 * out.size()) == 0);
  CHECK(out == std::vector<float>(out.size(), 4 * 48));
}

TEST_CASE("a released shader of bytes opens") {
  const Lavapipe lavapipe;
  const std::string package = ReadFile(TEST_SOURCES "/e2e/released/bytes.ttpkg");
  tiletune_program* const program = tiletune_open(package.data(), package.size(), nullptr, 0);
  CHECK(tiletune_bytes(program, "weight") == 35);
  tiletune_close(program);
}

}  // namespace
}  // namespace tiletune
