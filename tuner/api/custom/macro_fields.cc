#include "tuner/api/custom/macro_fields.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "common/text.h"
#include "kernels/ops/custom/custom_space.h"
#include "kernels/ops/custom/macros.h"
#include "kernels/ops/registry.h"

namespace tiletune::api {
namespace {

constexpr size_t kMaxKnobs = 64;
// Of all the knobs together.
constexpr int64_t kMaxKnobValues = 200'000;
constexpr int64_t kMaxLoops = 6;
constexpr size_t kMaxDefines = 1000;

std::string ReadMacroText(const Toml& value) {
  if (const auto* truth = std::get_if<bool>(&value.scalar)) return *truth ? "1" : "0";
  if (const auto* whole = std::get_if<int64_t>(&value.scalar)) return std::to_string(*whole);
  if (std::holds_alternative<double>(value.scalar)) {
    const std::string text = fmt::to_string(value.Real("a finite number"));
    return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
  }
  // It goes into a #define, and into comments, and must end neither.
  const auto& text = value.Get<std::string>("a number, true, false or a string");
  const bool is_plain =
      std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~' && c != '\\'; });
  const auto has = [&](const char* mark) { return text.find(mark) != std::string::npos; };
  if (!is_plain || has("/*") || has("*/") || has("//") || has("??"))
    value.Expected("one line of ASCII, with no backslash and no comment");
  return text;
}

// TOML puts a key into the table above it, which is easy to forget.
std::string ReadMacroName(const Toml& entry) {
  static const std::set<std::string> kOfTheFile = {"atol",    "constraints", "flags",  "flops",
                                                   "include", "rtol",        "timeout"};
  if (kOfTheFile.contains(entry.key)) entry.Expected("this line above the first [table]");
  return ReadName(entry);
}

// As a config spells it.
std::string ReadKnobValue(const Toml& value, int64_t most_factors) {
  const std::string text = ReadMacroText(value);
  if (text.empty() || text.find_first_of(" ,=") != std::string::npos)
    value.Expected(
        "a value with no space, comma or =; for one that has, name a macro of the source");
  const Value parsed = value.Blamed([&] { return ParseValue(text, "it"); });
  const auto* factors = std::get_if<Factors>(&parsed);
  if (factors != nullptr && std::ssize(*factors) > most_factors)
    value.Expected(most_factors == 1 ? "one number, as the knob is no split" : "fewer factors");
  return Spell(parsed);
}

std::vector<std::string> ReadList(const Toml& list, int64_t most_factors) {
  std::vector<std::string> values;
  std::set<std::string> seen;
  for (const Toml& item : list.Items("a list of values")) {
    values.push_back(ReadKnobValue(item, most_factors));
    if (!seen.insert(values.back()).second)
      item.Expected(fmt::format("each value once, but {} is there twice", values.back()));
  }
  if (values.empty()) list.Expected("at least one value");
  return values;
}

std::vector<std::string> ReadRange(const Toml& knob, std::span<const Macro> defines) {
  knob.AllowOnly({"range", "step"});
  const Toml& range = *knob.Find("range");
  constexpr std::string_view kEnds = "the first value and the last, as in [1, 16]";
  if (range.Items(kEnds).size() != 2) range.Expected(kEnds);
  const int64_t first = ReadNumber(range.children[0], defines, -kMaxExtent, kMaxExtent);
  const int64_t last = ReadNumber(range.children[1], defines, first, kMaxExtent);
  const Toml* const given = knob.Find("step");
  const int64_t step = given == nullptr ? 1 : ReadNumber(*given, defines, 1, kMaxExtent);
  std::vector<std::string> values;
  // One too many is enough to be refused.
  for (int64_t value = first; value <= last && std::ssize(values) <= kMaxKnobValues; value += step)
    values.push_back(std::to_string(value));
  return values;
}

SplitRule ReadSplitRule(const Toml& knob, std::span<const Macro> defines) {
  SplitRule rule{.knob = knob.key, .policy = Policy::kFactors, .outputs = 2};
  if (const Toml* outputs = knob.Find("outputs"))
    rule.outputs = ReadNumber(*outputs, defines, 2, kMaxLoops);
  if (const Toml* most = knob.Find("max"))
    rule.max_factor = ReadNumber(*most, defines, 1, kMaxExtent);
  if (const Toml* values = knob.Find("values")) {
    rule.policy = Policy::kCandidate;
    for (const std::string& text : ReadList(*values, *rule.outputs - 1)) {
      const Value value = ParseValue(text, knob.key);
      if (!std::holds_alternative<Factors>(value))
        values->Expected(R"(factors, as in [4, 8] or ["4x8"])");
      rule.candidates.push_back(std::get<Factors>(value));
    }
  }
  if (const Toml* policy = knob.Find("policy")) {
    constexpr std::string_view kPolicies =
        R"("factors", "power2" or "verbose"; or with values, "candidate")";
    rule.policy = FindPolicy(policy->Get<std::string>(kPolicies)).value_or(Policy::kFit);
    if (rule.policy == Policy::kFit ||
        (rule.policy == Policy::kCandidate) == rule.candidates.empty())
      policy->Expected(kPolicies);
  }
  const Toml* const tails = knob.Find("tails");
  rule.tails =
      tails != nullptr ? tails->Get<bool>("true or false") : rule.policy != Policy::kFactors;
  return rule;
}

CustomKnob ReadSplit(const Toml& knob, std::span<const Macro> defines) {
  knob.AllowOnly({"split", "outputs", "policy", "max", "tails", "values"});
  const SplitRule rule = ReadSplitRule(knob, defines);
  CustomKnob split{.name = knob.key,
                   .extent = ReadNumber(*knob.Find("split"), defines, 1, kMaxExtent),
                   .loops = *rule.outputs};
  std::vector<Value> values =
      knob.Blamed([&] { return SplitValues(rule, split.extent, split.loops - 1, {}); });
  for (const Value& value : values) split.values.push_back(Spell(value));
  return split;
}

CustomKnob ReadKnob(const Toml& knob, std::span<const Macro> defines) {
  const std::string name = ReadMacroName(knob);
  if (knob.kind == Toml::Kind::kArray) return {name, ReadList(knob, 1)};
  if (knob.Find("range") != nullptr) return {name, ReadRange(knob, defines)};
  if (knob.Find("split") != nullptr) return ReadSplit(knob, defines);
  knob.Expected(
      "a list such as [1, 2, 4], a range such as { range = [1, 16] }, or a split such as "
      "{ split = 512 }");
}

void ReadKnobs(const Toml& file, CustomDefinition& definition) {
  int64_t values = 0;
  for (const Toml& entry : file.EntriesOf("knobs")) {
    if (definition.knobs.size() == kMaxKnobs)
      entry.Expected(fmt::format("at most {} knobs", kMaxKnobs));
    const CustomKnob& knob = definition.knobs.emplace_back(ReadKnob(entry, definition.defines));
    values += std::ssize(knob.values);
    if (values > kMaxKnobValues)
      entry.Expected(fmt::format("at most {} values among all the knobs", kMaxKnobValues));
    std::vector<std::string> names = MacroTable(definition).names();
    std::ranges::sort(names);
    if (const auto twice = std::ranges::adjacent_find(names); twice != names.end())
      entry.Expected(fmt::format("a name of its own, but there is a macro {} already", *twice));
  }
  if (definition.knobs.empty())
    file.Expected("at least one knob under [knobs], as in TILE = [4, 8, 16]");
}

std::string ReadExpression(const Toml& value, const MacroTable& macros) {
  const auto* const whole = std::get_if<int64_t>(&value.scalar);
  const std::string text =
      whole != nullptr ? std::to_string(*whole) : value.Get<std::string>("an expression in quotes");
  value.Blamed([&] { return Expression(text, macros.names()); });
  return text;
}

void ReadWorkgroups(const Toml& file, CustomDefinition& definition) {
  constexpr std::string_view kCounts = R"(one to three counts, as in workgroups = ["N / TILE", 1])";
  const Toml* const workgroups = file.Find("workgroups");
  if (!definition.is_shader()) {
    if (workgroups != nullptr) workgroups->Expected("none, as C is called once");
    return;
  }
  if (workgroups == nullptr) file.Expected(fmt::format("a shader's workgroups: {}", kCounts));
  const std::span counts = workgroups->kind == Toml::Kind::kArray ? std::span(workgroups->children)
                                                                  : std::span(workgroups, 1);
  if (counts.empty() || counts.size() > 3) workgroups->Expected(kCounts);
  for (const Toml& count : counts)
    definition.workgroups.push_back(ReadExpression(count, MacroTable(definition)));
}

// It is made complete here, so that no other process has to search for it.
std::string ReadDefault(const Toml& file, const CustomDefinition& definition) {
  const SpaceDefinition space = CustomSpace(definition);
  Config given;
  for (const Toml& entry : file.EntriesOf("default")) {
    const Value value = ParseValue(ReadKnobValue(entry, kMaxLoops), entry.key);
    given.push_back(
        entry.Blamed([&] { return Respell(space.knobs, {{entry.key, value}}); }).front());
    const Knob& knob = *std::ranges::find(space.knobs, given.back().knob, &Knob::name);
    if (std::ranges::count(knob.values, given.back().value) == 0)
      entry.Expected("one of the knob's values, which `tiletune space` lists");
  }
  const Toml& blamed = *file.Find(given.empty() ? "knobs" : "default");
  const OrFailure<Config> complete = blamed.Blamed([&] { return Complete(space, given); });
  if (const auto* config = std::get_if<Config>(&complete)) return Spell(*config);
  blamed.Expected(fmt::format(
      "a config that meets the constraints, but none was found for {}; change that, or give "
      "one under [default]",
      std::get<Failure>(complete).detail));
}

}  // namespace

bool IsCName(std::string_view text) {
  return !text.empty() && AsIdentifier(std::string(text)) == text && !text.starts_with("__") &&
         std::isdigit(static_cast<unsigned char>(text[0])) == 0;
}

std::string ReadName(const Toml& entry) {
  if (!IsCName(entry.key)) entry.Expected("a name as in C, of letters, digits and _");
  return entry.key;
}

std::vector<Macro> ReadDefines(const Toml& file) {
  std::vector<Macro> defines;
  for (const Toml& entry : file.EntriesOf("defines")) {
    if (defines.size() == kMaxDefines)
      entry.Expected(fmt::format("at most {} defines", kMaxDefines));
    defines.push_back({ReadMacroName(entry), ReadMacroText(entry)});
  }
  return defines;
}

int64_t ReadNumber(const Toml& value, std::span<const Macro> defines, int64_t least, int64_t most) {
  const std::string what = fmt::format("a whole number from {} to {}", least, most);
  std::optional<int64_t> number;
  if (std::holds_alternative<int64_t>(value.scalar)) {
    number = std::get<int64_t>(value.scalar);
  } else {
    const MacroTable macros({.defines = {defines.begin(), defines.end()}});
    const std::string text = std::holds_alternative<double>(value.scalar)
                                 ? ReadMacroText(value)
                                 : value.Get<std::string>(what);
    number =
        value.Blamed([&] { return Expression(text, macros.names()); }).Integer(macros.LookupIn({}));
  }
  if (!number) value.Expected(what + ", made of defines that are plain numbers");
  if (*number < least || *number > most) value.Expected(what);
  return *number;
}

void ReadSpace(const Toml& file, CustomDefinition& definition) {
  ReadKnobs(file, definition);
  const MacroTable macros(definition);
  for (const Toml& item : file.ItemsOf("constraints", R"(a list, as in ["A * B <= 64"])"))
    definition.constraints.push_back(ReadExpression(item, macros));
  ReadWorkgroups(file, definition);
  definition.default_config = ReadDefault(file, definition);
}

}  // namespace tiletune::api
