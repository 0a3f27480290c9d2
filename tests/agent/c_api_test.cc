#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <memory>
#include <thread>

#include "agent/runtime/tiletune_runtime.h"
#include "proto/package.h"
#include "tests/support/catch.h"
#include "tests/support/lavapipe.h"
#include "tests/support/models.h"
#include "tests/support/rig.h"

namespace tiletune {
namespace {

using Opened = std::unique_ptr<tiletune_program, void (*)(tiletune_program*)>;

Program ForLeastGpu(const std::string& workload) {
  return ValueOrThrow(
      BuildProgram({ParseOne(workload), {.isa = FindIsa(kVulkanIsa), .gpu = GpuLimits()}}, {}));
}

Opened Open(std::string_view package, const char* name = nullptr, int gpu = 0) {
  return {tiletune_open(package.data(), package.size(), name, gpu), tiletune_close};
}

std::string ErrorOf(bool failed) { return failed ? tiletune_error() : "(it worked)"; }

TEST_CASE("the runtime packs a weight again when it changes, and explains misuse") {
  const Lavapipe lavapipe;
  const std::string package = WritePackage({{"dot", ForLeastGpu("packed_dense:m=1,n=1,k=2")},
                                            {"other", ForLeastGpu("dense:m=1,n=1,k=1")}});
  CHECK_THAT(ErrorOf(!Open(package)), Says("dot, other"));
  CHECK_THAT(ErrorOf(!Open(package, "dot", 1)), Says("there is no GPU 1"));
  const Opened opened = Open(package, "dot");
  tiletune_program* const dot = opened.get();
  REQUIRE(ErrorOf(dot == nullptr) == "(it worked)");
  CHECK(tiletune_bytes(dot, "weight") == 8);
  CHECK(tiletune_bytes(dot, "packed_weight") == 0);

  const auto write = [&](const char* name, std::array<float, 2> values) {
    return tiletune_write(dot, name, values.data(), sizeof values);
  };
  float out = 0;
  CHECK_THAT(ErrorOf(tiletune_read(dot, "out", &out, 4)), Says("call tiletune_run first"));
  CHECK_THAT(ErrorOf(write("out", {})), Says("inputs: data, weight"));
  CHECK_THAT(ErrorOf(tiletune_write(dot, "data", &out, 4)), Says("8 bytes, not 4"));
  CHECK_THAT(ErrorOf(tiletune_run(nullptr)), Says("is NULL"));
  REQUIRE(write("data", {2, 3}) == 0);
  CHECK_THAT(ErrorOf(tiletune_run(dot)), Says("'weight' has no value"));
  for (const float weight : {5.0F, 7.0F}) {
    REQUIRE(write("weight", {weight, 1}) == 0);
    REQUIRE(tiletune_run(dot) == 0);
    REQUIRE(tiletune_read(dot, "out", &out, 4) == 0);
    CHECK(out == 2 * weight + 3);
  }
}

TEST_CASE("a package that is damaged, or none at all, never reaches the driver") {
  const std::string package = WritePackage({{"dot", ForLeastGpu("dense:m=1,n=1,k=2")}});
  CHECK_THAT(ErrorOf(!Open("{\"name\": 1}")), Says("not a tiletune package"));
  CHECK_THAT(ErrorOf(!Open(package.substr(0, package.size() / 2))), Says("damaged"));
  std::string changed = package;
  changed[changed.find("main")] = 'p';
  CHECK_THAT(ErrorOf(!Open(changed)), Says("damaged"));
}

TEST_CASE("a model refuses a second thread while the first is running it") {
  const Rig rig("", 2);
  const model::OnnxGraph graph =
      ParseModel("(float[64,64] x, float[64,64] w) => (float[64,64] y) { y = MatMul(x, w) }");
  const std::string package =
      WriteModelPackage(std::array{CompileFor(rig, graph).compiled.Named("model")});
  struct Caller {
    std::string Run(tiletune_pool* pool) {
      const void* input = x.data();
      void* output = y.data();
      return ErrorOf(tiletune_model_run(model, &input, &output, pool) != 0);
    }

    tiletune_model* model;
    std::vector<float> x = std::vector<float>(4096, 1);
    std::vector<float> y = x;
    std::string error;
  };
  Caller first{tiletune_model_open_memory(package.data(), package.size(), nullptr)};
  Caller second{first.model};

  // This pool lets the second thread in, in the midst of the first one's run.
  const auto intrude = [](void* context, void (*task)(void*, int), void* argument, int count) {
    auto& other = *static_cast<Caller*>(context);
    std::thread([&] { other.error = other.Run(nullptr); }).join();
    for (int i = 0; i < count; ++i) task(argument, i);
  };
  tiletune_pool* const pool = tiletune_pool_wrap(intrude, &second, 2);
  CHECK(first.Run(pool) == "(it worked)");
  CHECK_THAT(second.error, Says("another thread is using this handle"));
  CHECK(second.Run(nullptr) == "(it worked)");
  CHECK(first.y == second.y);
  tiletune_pool_destroy(pool);
  tiletune_model_close(first.model);
}

TEST_CASE("a forked child is told that it has no GPU") {
  const Lavapipe lavapipe;
  Opened opened = Open(WritePackage({{"dot", ForLeastGpu("dense:m=1,n=1,k=2")}}));
  REQUIRE(opened);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    const std::string error = ErrorOf(tiletune_run(opened.get()) != 0);
    opened.reset();
    _exit(error.find("forked child") != std::string::npos ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
}

}  // namespace
}  // namespace tiletune
