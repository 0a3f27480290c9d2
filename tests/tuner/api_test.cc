// The product's policy, tested through the library that the commands call.
#include <set>

#include "common/files.h"
#include "common/interrupt.h"
#include "tests/support/catch.h"
#include "tests/support/errors.h"
#include "tests/support/lavapipe.h"
#include "tests/support/library.h"
#include "tests/support/model_commands.h"
#include "tuner/api/best.h"
#include "tuner/api/export.h"
#include "tuner/api/model/compile.h"
#include "tuner/api/model/onnx_files.h"
#include "tuner/api/tune.h"

namespace tiletune::api {
namespace {

const std::string kSmall = "packed_dense:m=16,n=24,k=32";
const std::string kNetwork = R"((float[16,32] x, float[32,24] w1, float[24] wb, float[24,8] w2)
  => (float[16,8] y) { a = MatMul(x, w1)  b = Add(a, wb)  c = HardSwish(b)  y = MatMul(c, w2) })";

TuneResult TuneFor(int trials, const std::string& what, Listener& listener) {
  auto options = For<TuneOptions>({what});
  options.trials = trials;
  return Tune(options, listener.context());
}

Record BestOf(const std::string& workload, Listener& listener) {
  return std::get<Record>(Best(For<BestOptions>({workload}), listener.context()).rows.at(0));
}

CompileOptions Compiling(const std::string& model) {
  CompileOptions options;
  options.model = model;
  options.output = "model.ttpkg";
  return options;
}

// What an upgrade looks like from the log: the times are of programs that nothing compiles to now.
void PretendUpgrade() {
  Sql("UPDATE measurements SET program_hash = 'old ' || program_hash");
  Sql("DELETE FROM compiled");
}

TEST_CASE("a job reports its progress, and returns what it has logged") {
  const Sandbox sandbox;
  Listener listener;
  std::atomic<int64_t> reports = 0;
  listener.on_search = [&](const SearchStatus& status) {
    reports += static_cast<int>(Spell(status.task.workload) == kSmall);
  };
  const TuneResult tuned = TuneFor(3, kSmall, listener);
  CHECK(reports > 0);
  CHECK(Sql("SELECT config AS x FROM trials").size() == 3);
  CHECK(BestOf(kSmall, listener).config == tuned.rows.at(0).search.best->config);
}

TEST_CASE("a cancelled job keeps its trials, and the next is not cancelled") {
  const Sandbox sandbox;
  Listener listener;
  listener.on_search = [&](const SearchStatus& status) {
    if (status.progress.trials >= 2) listener.cancel = true;
  };
  CHECK_THROWS_AS(TuneFor(100'000, "packed_dense:m=64,n=64,k=64", listener), Interrupted);
  CHECK(Sql("SELECT config AS x FROM trials").size() >= 2);
  CHECK(sandbox.Processes().empty());

  Listener next;
  CHECK(TuneFor(1, kSmall, next).rows.at(0).search.best);
}

TEST_CASE("bad input is thrown, and what is missing is returned") {
  const Sandbox sandbox;
  Listener listener;
  CHECK_THAT(Complaint([&] { TuneFor(1, "dense:m=8", listener); }), Says("n"));
  CheckRefused("tune " + kSmall + " --strict-math --fast-math", "keep one");
  CHECK(sandbox.Files() == Words{});

  TuneFor(1, kSmall, listener);
  const BestResult best = Best(For<BestOptions>({"dense:m=3,n=3,k=3"}), listener.context());
  CHECK(best.rows.empty());
  CHECK(best.missing == Words{"dense:m=3,n=3,k=3"});
  CHECK_THAT(listener.said(), Says("has not been tuned"));
}

TEST_CASE("statistics, tuning and compiling agree on a model's workloads") {
  const Sandbox sandbox;
  WriteModel(kNetwork);
  Listener listener;
  OnnxOptions stats;
  stats.model = "model.onnx";
  CompileOptions compile = Compiling("model.onnx");
  compile.require_tuned = true;
  CHECK_THROWS_AS(Compile(compile, listener.context()), JobError);

  std::set<std::string> listed;
  std::set<std::string> tuned;
  std::set<std::string> compiled;
  for (const model::ModelWorkload& layer : MeasureModel(stats, listener.context()).workloads)
    listed.insert(Spell(layer.workload));
  for (const TuneRow& row : TuneFor(1, "model.onnx", listener).rows)
    tuned.insert(Spell(row.task.workload));
  const CompileResult result = Compile(compile, listener.context());
  for (const CompiledLayer& layer : result.builds.at(0).layers)
    compiled.insert(Spell(layer.kernel.task.workload));
  CHECK(listed == std::set<std::string>{kSmall + ",epilogue=bias", "packed_dense:m=16,n=8,k=24"});
  CHECK(tuned == listed);
  CHECK(compiled == listed);
}

TEST_CASE("one command tunes, compiles and checks a model", "[slow]") {
  const Lavapipe lavapipe;
  const Sandbox sandbox;
  WriteModel(kNetwork);
  const std::string device = GENERATE("cpu", "vulkan");
  const nlohmann::json done =
      TiletuneJson("model compile model.onnx -o model.ttpkg --tune 2s --device " + device);
  CHECK(done["tuning"].size() == 2);
  // The whole model may be faster with a config other than the log's best.
  for (const auto& layer : done["workloads"])
    CHECK((layer["config_source"] == "log" || layer["config_source"] == "model"));
  CHECK(done["check"]["outcome"] == "ok");
  CHECK(TiletuneJson("model run model.ttpkg --check model.onnx")["outcome"] == "ok");
  CheckRefused("model compile model.onnx -o m.ttpkg --tune 2s --snapshot s.json", "--agent");
}

TEST_CASE("the graph is written after each pass") {
  const Sandbox sandbox;
  WriteModel(kNetwork);
  TiletuneJson("model compile model.onnx -o model.ttpkg --dump-passes passes");
  Words files = sandbox.Files();
  std::erase_if(files, [](const std::string& file) { return !file.starts_with("passes/"); });
  REQUIRE(files.size() > 4);
  CHECK_THAT(files.front(), Says("lower"));
  CHECK_THAT(ReadFile(files.front()), !Says("epilogue=bias"));
  CHECK_THAT(ReadFile(files.back()), Says("epilogue=bias"));
  // Its own files are replaced.
  TiletuneJson("model stats model.onnx --dump-passes passes");
  CHECK_FALSE(std::filesystem::exists(files.back()));
  WriteModel("(float[rows,4] x) => (float[rows,4] y) { y = Relu(x) }");
  CheckRefused("model stats model.onnx --dump-passes passes", "--dim");
}

TEST_CASE("a result stands while its config compiles to the same code") {
  const Sandbox sandbox;
  Listener listener;
  TuneFor(3, kSmall, listener);
  const Record before = BestOf(kSmall, listener);
  Sql("UPDATE compiled SET compiler = 'another build'");
  CHECK_FALSE(BestOf(kSmall, listener).is_out_of_date);
  TuneFor(3, kSmall, listener);
  CHECK(BestOf(kSmall, listener).time.seconds == before.time.seconds);
}

TEST_CASE("a result of other code is out of date, is still used, and is timed again") {
  const Sandbox sandbox;
  Listener listener;
  TuneFor(3, kSmall, listener);
  const std::string config = BestOf(kSmall, listener).config;
  const auto is_shown = [] {
    return Sql("SELECT out_of_date AS x FROM best_configs").at(0) == "1";
  };
  PretendUpgrade();
  CHECK_FALSE(is_shown());

  SECTION("best finds out") {
    CHECK(TiletuneJson("best")["results"][0]["out_of_date"] == true);
    CHECK_THAT(Tiletune("best").out, Says("out of date"));
    REQUIRE(Tiletune("report").status == 0);
    CHECK_THAT(ReadFile("report.html"), Says("out of date"));
    CHECK(is_shown());
  }
  SECTION("an export finds out") {
    auto options = For<ExportOptions>({kSmall});
    options.name = "k";
    options.folder = "out";
    options.require_tuned = true;
    CHECK_THAT(Export(options, listener.context()).manifest, Says(config));
    CHECK_THAT(listener.said(), Says("out of date"));
    CHECK(is_shown());
  }
  SECTION("nothing has looked") {}

  TuneFor(3, kSmall, listener);
  CHECK_FALSE(is_shown());
  CHECK_FALSE(BestOf(kSmall, listener).is_out_of_date);
}

TEST_CASE("a model is compiled with configs that are out of date") {
  const Sandbox sandbox;
  WriteModel(kNetwork);
  Listener listener;
  TuneFor(2, "model.onnx", listener);
  PretendUpgrade();
  const CompileResult result = Compile(Compiling("model.onnx"), listener.context());
  for (const CompiledLayer& layer : result.builds.at(0).layers)
    CHECK(layer.kernel.choice.source == "log");
  CHECK_THAT(listener.said(), Says("out of date"));
}

}  // namespace
}  // namespace tiletune::api
