// Spellings, CSV, snapshots, and logs as lines.

#include "common/error.h"
#include "common/text.h"
#include "kernels/program/build.h"
#include "tests/fuzz/targets.h"
#include "tests/support/draw.h"
#include "tests/support/made_up_log.h"
#include "tuner/api/shape_list.h"
#include "tuner/log/export_lines.h"
#include "tuner/log/import_lines.h"
#include "tuner/log/open.h"
#include "tuner/log/schema.h"

namespace tiletune::fuzz {
namespace {

void CheckSpelling(const Workload& workload) {
  MustSucceed([&] {
    Require(ParseWorkloads(Spell(workload)) == std::vector{workload}, "a spelling means another");
  });
}

// A CPU's and a GPU's.
std::vector<Problem> ProblemsOf(const Workload& workload) {
  return {{workload, {.isa = FindIsa("avx2"), .threads = 2}},
          {workload, {.isa = FindIsa(kVulkanIsa), .gpu = GpuLimits()}}};
}

const std::vector<Problem>& UsualProblems() {
  static const auto kProblems = ProblemsOf(ParseWorkloads("dense:m=24,n=40,k=36").front());
  return kProblems;
}

// One device's refusal does not keep the input from the others.
void TryEach(const std::vector<Problem>& problems, const std::function<void(const Problem&)>& use) {
  for (const Problem& problem : problems) {
    try {
      use(problem);
    } catch (const InputError&) {
      continue;
    }
  }
}

void Generate(const Problem& problem, const Config& config) {
  const OrFailure<Config> complete = CompleteConfig(problem, config);
  if (const auto* whole = std::get_if<Config>(&complete)) GeneratePlan(problem, *whole);
}

void ReadWorkload(const std::string& text) {
  const std::vector<Workload> workloads = ParseWorkloads(text);
  for (const Workload& workload : workloads) CheckSpelling(workload);
  TryEach(ProblemsOf(workloads.front()), [](const Problem& problem) { Generate(problem, {}); });
}

Seeds WorkloadSeeds() {
  Draw draw(1);
  Seeds seeds = {
      "dense:m=1/8/64,n=768,k=768",
      "packed_dense:m=4,n=32,k=8,panel=16",
      "depthwise:h=9,w=9,c=8,n=16,kernel=5x3,pad=2x1,dtype=u8",
      "direct_conv:h=9,w=9,c=8,n=4,groups=2,kernel=3,stride=2",
      "max_pool:h=1,w=30,c=8,kernel=1x4,dilation=2",
      "attention:q=5,kv=9,heads=4,kv_heads=2,d=8,causal=yes,layout=tokens,softmax=plain"};
  for (const std::string& dtype : kNarrowTypes) seeds.push_back(draw.Workload(1, dtype));
  seeds.push_back(draw.Blocks());
  for (int i = 0; i < 8; ++i) seeds.insert(seeds.end(), {draw.Workload(), draw.Conv("f32")});
  return seeds;
}

void ReadConfig(const std::string& text) {
  const Config config = ParseConfig(text);
  MustSucceed([&] { Require(ParseConfig(Spell(config)) == config, "a spelling means another"); });
  TryEach(UsualProblems(), [&](const Problem& problem) { Generate(problem, config); });
}

Seeds ConfigSeeds() {
  Draw draw(1);
  Seeds seeds = {"tile_m=3,tile_n=5,tile_k=8"};
  for (int i = 0; i < 12; ++i)
    seeds.push_back(Spell(draw.AnyConfig(UsualProblems()[i % 2], [](const Knob&, Value&) {})));
  return seeds;
}

void ReadSplit(const std::string& text) {
  const Overrides overrides{.splits = {ParseSplitRule(text)}};
  TryEach(UsualProblems(), [&](const Problem& problem) {
    const Space space = SearchSpace(problem, overrides);
    Require(space.Admits(space.seeds.at(0)), "the default is outside its space");
  });
}

Seeds SplitSeeds() {
  return {"tile_m:policy=factors,max=16", "tile_n:values=4x8/2x16,tails=yes",
          "tile_k:outputs=2,policy=power2", "tile_m:policy=verbose,tails=no", "tile_n:policy=fit"};
}

void ReadCsv(const std::string& text) {
  for (const api::NamedWorkload& entry :
       api::ReadShapeList(ScratchFile("shapes.csv", text), [](const std::string&) {})) {
    CheckSpelling(entry.workload);
    Require(entry.count >= 0, "a count is no number");
  }
}

Seeds CsvSeeds() {
  using namespace std::string_literals;
  return {"name,m,n,k,count\n\"a, \"\"b\"\"\",1,768,768,12\n",
          "\xef\xbb\xbfM;N;K;epilogue;dtype\r\n8;16;32;bias+relu;f16\r\n",
          "# A comment\nop\tm\tn\tk\tbatch\tlayout\tmath\ndense\t2\t3\t4.0\t5\tkn\t\n",
          "\xff\xfem\0,\0n\0,\0k\0\n\0001\0,\0002\0,\0003\0"s};
}

void ReadFacts(const std::string& text) {
  const DeviceFacts facts = ParseSnapshot(text, "the input");
  MustSucceed([&] { ParseSnapshot(ToSnapshot(facts), "its snapshot"); });
  std::vector<std::string> selectors = Selectors(facts);
  if (!facts.gpus.empty()) selectors.emplace_back("vulkan");
  selectors.emplace_back("cpu:all");
  for (const std::string& selector : selectors) {
    const Device device = SelectDevice(facts, {.device = selector});
    Generate({UsualProblems()[0].workload, device.target}, {});
  }
}

Seeds FactsSeeds() {
  DeviceFacts board = MadeUpBoard("board");
  const std::string cpus = "/sys/devices/system/cpu/";
  const std::string cache = cpus + "cpu0/cache/index0/";
  board.files.insert({{cpus + "present", "0-1"},
                      {cpus + "cpu0/cpu_capacity", "1024"},
                      {cpus + "cpu0/topology/thread_siblings_list", "0"},
                      {cache + "level", "2"},
                      {cache + "type", "Unified"},
                      {cache + "size", "512K"},
                      {cache + "shared_cpu_list", "0,1"}});
  board.midrs = {{0, 0x410fd0b0}};
  board.gpus = {{{"deviceName", "Made up"},
                 {"apiVersion", "1.1.0"},
                 {"maxComputeSharedMemorySize", "32768"},
                 {"maxComputeWorkGroupInvocations", "256"},
                 {"maxComputeWorkGroupSize", "256,256,64"}}};
  const DeviceFacts pc{
      .arch = "x86_64",
      .files = {{"/proc/cpuinfo", "processor : 0\nmodel name : PC\nflags : sse4_2 avx2 fma\n"}},
      .allowed_cores = {0}};
  return {ToSnapshot(board), ToSnapshot(pc)};
}

std::string LinesOf(const Database& log) {
  std::string lines;
  ExportLines(log, [&](std::string_view piece) { lines += piece; });
  return lines;
}

std::string Import(const std::string& lines) {
  Database log = OpenInMemory(Migrations());
  ImportLines(log, std::vector<std::string>{ScratchFile("lines.log", lines)});
  return LinesOf(log);
}

void ReadLines(const std::string& text) {
  const std::string lines = Import(text);
  MustSucceed([&] { Require(Import(lines) == lines, "an export does not import as it was"); });
}

Seeds LinesSeeds() {
  Log log = Log::InMemory();
  LogMadeUpSearch(log, MadeUpTask("dense:m=8,n=16,k=32"), {.trials = 2});
  return {
      LinesOf(log.database()),
      R"({"input": ["llvm -mcpu=core-avx2", "dense_pack.x86", [["TENSOR", [4, 64], "float32"], )"
      R"(["TENSOR", [32, 64], "float32"], null, "float32"], {}], "config": {"index": 1, )"
      R"("entity": [["tile_y", "sp", [-1, 1, 4]], ["tile_x", "sp", [-1, 2, 8]], )"
      R"(["tile_k", "sp", [-1, 4]]]}, "result": [[0.001], 0, 1.5, 16378.5], "version": 0.2})",
      R"({"i": ["llvm", "topi_nn_dense", [["TENSOR", [1, 8], "int8"], ["TENSOR", [8, 8], )"
      R"("int8"], null, "int32"], {}, ["dense"], {"i": 3, "t": "direct", "c": null, )"
      R"("e": [["tile_k", "sp", [2, 4]]]}], "r": [[0.5, 0.25], 0, 1.0, 1.0], "v": 0.1})"};
}

}  // namespace

std::vector<FuzzTarget> TextTargets() {
  return {{"workload", ReadWorkload, WorkloadSeeds}, {"config", ReadConfig, ConfigSeeds},
          {"split", ReadSplit, SplitSeeds},          {"csv", ReadCsv, CsvSeeds},
          {"facts", ReadFacts, FactsSeeds},          {"lines", ReadLines, LinesSeeds}};
}

}  // namespace tiletune::fuzz
