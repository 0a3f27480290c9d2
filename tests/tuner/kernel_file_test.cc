#include "tuner/api/custom/kernel_file.h"

#include <map>
#include <set>

#include "common/npy.h"
#include "common/text.h"
#include "kernels/ops/registry.h"
#include "kernels/program/build.h"
#include "tests/support/catch.h"
#include "tests/support/errors.h"

namespace tiletune {
namespace {

using KernelFiles = std::map<std::string, std::string>;

const std::string kUsualKnobs = "[knobs]\nA = [1, 2]\n";
const std::string kUsualBuffers = "[inputs]\nx = \"x.npy\"\n[outputs]\ny = { shape = [4] }\n";

// `head` begins on line 2.
std::string KernelToml(const std::string& head, const std::string& knobs = kUsualKnobs,
                       const std::string& buffers = kUsualBuffers) {
  return "source = \"k.c\"\n" + head + knobs + buffers;
}

Workload ParseAmong(const std::string& toml, KernelFiles files = {}) {
  files.insert({{"k.c", "#if A == 2\n# include \"sub/a.h\"\n#endif\n#include <math.h>\n"},
                {"sub/a.h", "#include \"b.h\"\n"},
                {"sub/b.h", "#include \"a.h\"\n"},
                {"k.comp", ""},
                {"x.npy", FormatNpy(Tensor::Zeros(Element::kF32, {4}))}});
  const auto has = [&](const std::filesystem::path& path) { return files.contains(path); };
  const auto read = [&](const std::filesystem::path& path, int64_t /*most_bytes*/) {
    if (!has(path)) throw InputError("there is no '{}'", path.string());
    return files.at(path);
  };
  return api::ParseKernelFile(toml, "k.toml", {has, read});
}

Problem OnAvx2(const std::string& toml) { return {ParseAmong(toml), {.isa = FindIsa("avx2")}}; }

TEST_CASE("a kernel's knobs are lists, ranges and splits, in the order of the file") {
  const Space space = SearchSpace(OnAvx2(KernelToml("", R"([defines]
N = 12
[knobs]
Z = [0, -1, true, 0.5, "float"]
R = { range = [2, "N"], step = 5 }
whole = { split = "N" }
small = { split = "N", policy = "power2", max = 8 }
deep = { split = 4, outputs = 3 }
given = { split = "N", values = [5, 6], tails = true }
)")),
                                  {});
  std::vector<std::string> knobs;
  for (const Knob& knob : space.knobs) {
    knobs.push_back(knob.name + ":");
    for (const Value& value : knob.values) knobs.back() += " " + Spell(value);
  }
  CHECK(knobs == std::vector<std::string>{"Z: 0 -1 1 0.5 float", "R: 2 7 12", "whole: 1 2 3 4 6 12",
                                          "small: 1 2 4 8", "deep: 1x1 2x1 4x1 1x2 2x2 1x4",
                                          "given: 5 6"});
}

TEST_CASE("a split is a macro for its tile, and one for each of its loops") {
  const Problem problem =
      OnAvx2(KernelToml("", "[knobs]\nt = { split = 100, outputs = 3, policy = \"power2\" }\n"));
  CHECK(ValueOrThrow(GeneratePlan(problem, ParseConfig("t=2x8"))).source.value().Defines() ==
        "#define t 16\n#define t_0 7\n#define t_1 2\n#define t_2 8\n");
}

TEST_CASE("a partial default is completed to meet the constraints") {
  const Space space = SearchSpace(
      OnAvx2(KernelToml("constraints = [\"A * B == 391\", \"C > A\"]\n",
                        "[knobs]\nA = { range = [1, 99] }\nB = { range = [1, 99] }\nC = [1, 20]\n"
                        "[default]\nA = 17\n")),
      {});
  CHECK(Spell(space.At(space.seeds.front())) == "A=17,B=23,C=20");
}

TEST_CASE("a kernel's key covers its source, what that includes, its space and its data") {
  const std::string usual = KernelToml("");
  const std::string spelling = Spell(ParseAmong(usual));
  // Logs hold this, so it must not change.
  CHECK(spelling == "custom:name=k,shape=4,id=af0d0e1af1262ed8");
  CHECK(Spell(ParseSpelling(spelling)) == spelling);

  Tensor ones = Tensor::Zeros(Element::kF32, {4});
  ones.Set(3, 1);
  std::set<std::string> spellings = {spelling};
  for (const Workload& edited :
       {ParseAmong(usual, {{"k.c", "int x;"}}), ParseAmong(usual, {{"sub/b.h", "int x;"}}),
        ParseAmong(usual, {{"x.npy", FormatNpy(ones)}}),
        ParseAmong(usual, {{"x.npy", FormatNpy(Tensor::Zeros(Element::kF32, {2, 2}))}}),
        ParseAmong(KernelToml("flags = [\"-O2\"]\n")), ParseAmong(KernelToml("rtol = 0.1\n")),
        ParseAmong(KernelToml("[defines]\nN = 1\n"))})
    CHECK(spellings.insert(Spell(edited)).second);

  std::string of_windows = "\xef\xbb\xbf# A comment\r\n";
  for (const std::string& line : Split(usual, '\n')) of_windows += line + "\r\n";
  CHECK(Spell(ParseAmong(of_windows, {{"unused.h", "int x;"}})) == spelling);
}

TEST_CASE("nothing that a kernel's compiler may read escapes its key") {
  const std::string toml = KernelToml("include = [\"inc\"]\n");
  for (const char* source : {"#include <c.h>", "#if A || __has_include (\"c.h\")",
                             "/* A\ncomment */ #include_next <c.h>"}) {
    const auto spell = [&](const std::string& hidden) {
      return Spell(ParseAmong(toml, {{"k.c", source}, {"c.h", ""}, {"inc/c.h", hidden}}));
    };
    CHECK(spell("int a;") != spell("int b;"));
  }
  for (const char* source : {R"c(asm(".incbin \"t.bin\"");)c", R"c(asm(".include \"t.s\"");)c"})
    CHECK_THAT(Complaint([&] { ParseAmong(toml, {{"k.c", source}}); }), Says("the assembler"));
}

TEST_CASE("a random integer input has both signs, and a narrow one has all its values") {
  const auto [dtype, lowest, highest] = GENERATE(table<std::string, double, double>(
      {{"int8", -128, 127}, {"uint8", 0, 255}, {"int32", -100, 100}, {"uint32", 0, 100}}));
  const Workload kernel =
      ParseAmong(KernelToml("inputs.x = { shape = [10000], dtype = \"" + dtype + "\" }\n",
                            kUsualKnobs, "[outputs]\ny.shape = [1]"));
  const Tensor& x = kernel->oracle()->inputs.at("x");
  std::set<double> values;
  for (size_t i = 0; i < x.size(); ++i) values.insert(x.At(i));
  CHECK(*values.begin() == lowest);
  CHECK(*values.rbegin() == highest);
}

TEST_CASE("a file's tolerance is for its reals, or if it has none, for its integers") {
  const auto tolerance = [](const std::string& outputs) {
    const std::string toml = KernelToml("atol = 1\n", kUsualKnobs, "[outputs]\n" + outputs);
    return ParseAmong(toml)->oracle()->tolerances.at("index").absolute.value_or(0);
  };
  const std::string index = "index.shape = [4]\nindex.dtype = \"int32\"\n";
  CHECK(tolerance(index) == 1);
  CHECK(tolerance(index + "y.shape = [4]") == 0);
  CHECK(tolerance(index + "index.atol = 2\ny.shape = [4]") == 2);
}

TEST_CASE("a shader may use only the subgroup operations that its GPU has") {
  const Workload kernel = ParseAmong(
      "source = \"k.comp\"\nworkgroups = 1\n" + kUsualKnobs + kUsualBuffers, {{"k.comp", R"(
#version 450
#extension GL_KHR_shader_subgroup_vote : enable
layout(binding = 1) buffer Y { bool y; };
void main() { y = subgroupAll(y); })"}});
  const auto build = [&](int64_t operations) {
    return BuildProgram(
        {kernel, {.isa = FindIsa(kVulkanIsa), .gpu = GpuLimits{.subgroup_operations = operations}}},
        {});
  };
  CHECK(std::holds_alternative<Program>(build(0b11)));
  CHECK_THAT(std::get<Failure>(build(0b01)).detail, Says("capability GroupNonUniformVote"));
}

TEST_CASE("a bad kernel file gets its line, and what was expected") {
  const auto knob = [](const std::string& line) {
    return KernelToml("", "[knobs]\n" + line + "\n");
  };
  const auto output = [](const std::string& line) {
    return KernelToml("", kUsualKnobs, "[inputs]\nx = \"x.npy\"\n[outputs]\n" + line + "\n");
  };
  const std::vector<std::pair<std::string, std::string>> complaints = {
      {"", "k.toml: expected a .c or .comp file"},
      {"\nsource = k.c", "k.toml:2: this is not TOML"},
      {"\nю = 1", "k.toml:2: this is not TOML"},
      {"source = \"k.cu\"", "k.toml:1: source: expected a .c or .comp file"},
      {"source = \"other.c\"", "k.toml:1: source: there is no 'other.c'"},
      {"source = \"k.comp\"\n" + kUsualKnobs, "k.toml: expected a shader's workgroups"},
      {KernelToml("knob = 1\n"), "k.toml:2: knob: expected one of the keys source, entry,"},
      {KernelToml("entry = \"f(); g\"\n"), "k.toml:2: entry: expected the name of the C function"},
      {KernelToml("flags = [\"-fplugin=x.so\"]\n"), "k.toml:2: flags: expected a flag such as"},
      {KernelToml("constraints = [\n\"A > 0\",\n\"B > 0\"]\n"), "k.toml:4: constraints: expected"},
      {KernelToml("constraints = [\"A > 2\"]\n"), "expected a config that meets the constraints"},
      {KernelToml("timeout = 0\n"), "k.toml:2: timeout: expected the seconds"},
      {KernelToml("alignment = 48\n"), "k.toml:2: alignment: expected a power of two"},
      {KernelToml("[default]\nB = 1\n"), "k.toml:3: default.B: "},
      {KernelToml("[defines]\nA = 1\n"), "k.toml:5: knobs.A: expected a name of its own"},
      {KernelToml("[default]\nA = 3\n"), "k.toml:3: default.A: expected one of the knob's values"},
      {knob("constraints = [\"A<2\"]"), "knobs.constraints: expected this line above the first"},
      {KernelToml("", ""), "expected at least one knob"},
      {knob("A = 4"), "k.toml:3: knobs.A: expected a list such as"},
      {knob("A = []"), "k.toml:3: knobs.A: expected at least one value"},
      {knob("A = [1, 1]"), "but 1 is there twice"},
      {knob("A = [\"1\\n#include\"]"), "k.toml:3: knobs.A: expected one line of ASCII"},
      {knob("A = [\"*/\"]"), "and no comment"},
      {knob("\"A B\" = [1]"), "k.toml:3: knobs.A B: expected a name as in C"},
      {knob("A = { range = [5, 1] }"), "knobs.A.range: expected a whole number from 5 to"},
      {knob("A = { range = [1, 2000000000] }"), "expected at most 200000 values"},
      {knob("A.range = [1, 150000]\nB.range = [1, 150000]"), "knobs.B: expected at most 200000"},
      {knob("A = { split = 8, policy = \"all\" }"), "knobs.A.policy: expected \"factors\""},
      {knob("A = { split = 735134400, outputs = 6 }"), "k.toml:3: knobs.A: "},
      {output(""), "expected an output under [outputs]"},
      {output("y = {}"), "k.toml:7: outputs.y: expected a file or a shape"},
      {output("y = \"k.c\""), "k.toml:7: outputs.y: "},
      {output("y = { shape = [4], dtype = \"real\" }"), "outputs.y.dtype: expected a type"},
      {output("y = { shape = [100000, 100000] }"), "expected an array of at most 1"},
      {output("y = { file = \"x.npy\", shape = [5] }"), "expected a file of shape"},
      {output("x = { shape = [5] }"), "of the input that it overwrites"},
  };
  for (const auto& [toml, complaint] : complaints) {
    CAPTURE(toml);
    CHECK_THAT(Complaint([&text = toml] { ParseAmong(text); }), Says(complaint));
  }
}

}  // namespace
}  // namespace tiletune
