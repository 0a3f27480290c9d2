#include "tuner/cli/arguments.h"

#include <CLI/CLI.hpp>
#include <cstdlib>
#include <map>
#include <regex>

#include "common/error.h"
#include "common/text.h"
#include "tuner/cli/model_options.h"
#include "tuner/cli/option_kinds.h"
#include "tuner/export/abi.h"
#include "tuner/search/strategy.h"

namespace tiletune {
namespace {

constexpr const char* kSnapshotHelp = "A device in a file, in place of an agent";

// Schedulers count from 0 or from 1, so 0 stands for N.
Shard ParseShard(const std::string& text) {
  const std::vector<std::string> parts = Split(Normalize(text), '/');
  const int64_t index = ParseInteger(parts.front()).value_or(-1);
  const int64_t count = ParseInteger(parts.back()).value_or(0);
  if (parts.size() != 2 || count < 1 || index < 0 || index > count) {
    throw InputError("cannot use --shard {}; write I/N, with I from 1 to N (or from 0 to N-1)",
                     text);
  }
  return {(index == 0 ? count : index) - 1, count};
}

void AddDeviceOptions(CLI::App& app, Arguments& a, bool several) {
  const auto add = [&](const std::string& name, std::string& one, std::vector<std::string>& list,
                       const std::string& type, const std::string& help) {
    if (several) return AddList(app, name, list, type, help + "; several make a variant each");
    app.add_option(name, one, help)->type_name(type);
  };
  add("--device", a.request.device, a.devices, "[LABEL/]D",
      "cpu, cpu:big, cpu:mid, cpu:little, cpu:all, cpu:cores=4-7, vulkan or vulkan:N");
  AddNumber(app, "--threads", a.request.threads, 1, 1024,
            "Default: 1, or every core that is named");
  add("--isa", a.request.isa, a.isas, "NAME",
      "Use no more than sse2, sse4, avx2, avx512, vfp, neon or neonfma, and any extensions named, "
      "as in avx512+vnni or neon+dotprod");
  if (several) add("--snapshot", a.snapshot, a.snapshots, "FILE", kSnapshotHelp);
  AddChoice(app, "--cache", a.cache, {"warm", "cold"},
            "Whether weights are in cache when timed (default: warm, but for a large model)");
  app.get_option("--cache")->each([&](const std::string& /*mode*/) { a.is_cache_given = true; });
}

void AddSearchOptions(CLI::App& app, Arguments& a) {
  AddNumber(app, "--trials", a.trials, 1, 1'000'000'000, "Stop when the log holds N trials");
  AddDuration(app, "--time", a.seconds, false,
              "Search time for each workload (with neither limit: until gains stop)");
  AddDuration(app, "--total-time", a.total_seconds, false,
              "Time for all the workloads, spent where it saves the most (for a model, by default "
              "up to 90s)");
  AddChoice(app, "--strategy", a.strategy, StrategyNames(), "How to search (default: auto)");
  AddNumber(app, "--seed", a.seed, 0, INT64_MAX, "The search's seed");
  AddNumber(app, "--jobs", a.jobs, 1, 1024, "Parallel compiles, on cores that are not being timed");
  app.add_option_function<std::string>(
         "--shard", [&](const std::string& text) { a.shard = ParseShard(text); },
         "Tune only the Ith of N shares of the workloads")
      ->type_name("I/N");
  app.add_flag("--check-only", a.check_only, "Check the space; time and log nothing");
  app.add_flag("--remeasure", a.remeasure,
               "Only time the logged winners again: those named, or all that the agents can");
  app.add_flag("--imported", a.imported, "Also tune the workloads that db import has found");
}

void AddQuestionOptions(CLI::App& app, Arguments& a) {
  app.add_flag("--csv", a.csv, "Print CSV");
  app.add_flag("--nearest", a.nearest, "Offer the closest shape's config where there is no result");
  app.add_option("--baseline", a.baseline, "Exit 1, listing what is slower than in this older log")
      ->type_name("FILE");
  app.add_option_function<std::string>(
         "--max-regression",
         [&](const std::string& text) {
           a.max_regression = ParsePercentage("--max-regression", text);
         },
         "The slowdown that --baseline allows (default: 5%)")
      ->type_name("5%");
}

void AddOptions(CLI::App& app, Takes takes, Arguments& a) {
  switch (takes) {
    case Takes::kWorkloads:
    case Takes::kOptionalWorkloads:
      app.add_option("workload", a.workloads,
                     "Such as dense:m=8,n=64,k=256, or a .csv or .onnx file of them")
          ->type_name("")
          ->required(takes == Takes::kWorkloads);
      AddModelOptions(app, a);
      return;
    case Takes::kJson: app.add_flag("--json", a.json, "Print one JSON object"); return;
    case Takes::kLog:
      app.add_option("--db", a.db, "The log (default: $TILETUNE_DB, else tiletune.db)")
          ->type_name("FILE");
      return;
    case Takes::kAgent:
      AddList(app, "--agent", a.agents, "AGENT",
              "A pairing file, HOST:PORT, adb://[SERIAL] or ssh://[USER@]HOST[:PORT]; may be "
              "repeated (default: this machine)");
      app.add_option("--credentials", a.credentials, "The pairing file for HOST:PORT")
          ->type_name("FILE");
      app.add_flag("--insecure", a.insecure, "Connect with no TLS and no token");
      return;
    case Takes::kPatience:
      AddDuration(app, "--cool-time", a.rest.cool_seconds, true,
                  "The longest wait for a throttled device to cool (default: 60s)");
      AddNumber(app, "--min-battery", a.rest.least_battery_percent, 0, 100,
                "Pause below this percentage, or a third of it while charging (default: 15)");
      AddDuration(app, "--reconnect-time", a.reconnect_seconds, true,
                  "How long to keep trying when every agent is lost (default: 20s)");
      return;
    case Takes::kSnapshot:
      app.add_option("--snapshot", a.snapshot, kSnapshotHelp)->type_name("FILE");
      return;
    case Takes::kSaveSnapshot:
      app.add_option("--save-snapshot", a.save_snapshot, "Write the device's facts to a file")
          ->type_name("FILE");
      return;
    case Takes::kDevice: AddDeviceOptions(app, a, false); return;
    case Takes::kSeveralDevices: AddDeviceOptions(app, a, true); return;
    case Takes::kAnyM:
      app.add_flag("--any-m", a.any_m,
                   "One function for every m; name the usual ones, as m=1/8/128");
      return;
    case Takes::kOverrides:
      AddList(app, "--split", a.splits, "NAME:KEY=VALUE,...",
              "Redefine a split: outputs, policy, values, max, tails");
      AddList(app, "--pin", a.pins, "KNOB=VALUE", "Fix a knob");
      return;
    case Takes::kConfig:
      app.add_option_function<std::string>(
             "--config", [&](const std::string& text) { a.config = text; },
             "Such as tile_m=3,tile_n=5 (default: the log's best, else the default)")
          ->type_name("CONFIG");
      return;
    case Takes::kSearch: AddSearchOptions(app, a); return;
    case Takes::kTensors:
      AddList(app, "--input", a.inputs, "NAME=F.npy",
              "Your own data, weight, bias, residual, scale, data_zero_point or out_zero_point; "
              "the last three may be numbers");
      AddList(app, "--output", a.outputs, "out=F.npy", "Save the result");
      return;
    case Takes::kEmit:
      AddChoice(app, "--emit", a.emit, {"loops", "llvm", "asm", "glsl", "spirv", "program"},
                "What to print (default: loops)");
      return;
    case Takes::kLibrary:
      app.add_option("--name", a.name, "The name of the library and its functions")
          ->type_name("NAME")
          ->required();
      app.add_option("-o,--output", a.folder, "The folder to write to")
          ->type_name("DIR")
          ->required();
      AddChoice(app, "--abi", a.abi, AbiNames(), "The system to link for (default: the device's)");
      return;
    case Takes::kRequireTuned:
      app.add_flag("--require-tuned", a.require_tuned, "Exit 1 rather than use a default config");
      return;
    case Takes::kModel:
      app.add_option("model", a.model, "An .onnx file")->type_name("")->required();
      return;
    case Takes::kModelOptions: AddModelOptions(app, a); return;
    case Takes::kCompiling: AddCompileOptions(app, a); return;
    case Takes::kEdits: AddEditOptions(app, a); return;
    case Takes::kPackage:
      app.add_option("package", a.model, "A .ttpkg file from model compile or model link")
          ->type_name("")
          ->required();
      return;
    case Takes::kRunning: AddRunOptions(app, a); return;
    case Takes::kChecking: AddCheckOptions(app, a); return;
    case Takes::kProfiling: AddProfileOptions(app, a); return;
    case Takes::kDescriptions: AddDescribeOptions(app, a); return;
    case Takes::kQuestion: AddQuestionOptions(app, a); return;
    case Takes::kFiles:
      app.add_option("file", a.files, "The files to read")->type_name("")->required();
      return;
    case Takes::kOutputFile:
    case Takes::kRequiredOutputFile:
      app.add_option("-o,--output", a.file, "The file to write")
          ->type_name("FILE")
          ->required(takes == Takes::kRequiredOutputFile);
      return;
    case Takes::kSalvage:
      app.add_flag("--salvage", a.salvage, "Take whatever is sound from damaged logs");
      return;
    case Takes::kPruning:
      AddNumber(app, "--keep", a.keep, 0, INT64_MAX,
                "Also remove each search's trials but for its N fastest and its finalists");
      app.add_flag("--dry-run", a.dry_run, "Only say what would be removed");
      return;
  }
}

// "db" for "db check", and "" for "tune".
std::string GroupOf(const Command& command) {
  return command.name.substr(
      0, command.name.find(' ') == std::string::npos ? 0 : command.name.find(' '));
}

std::string LastWord(const Command& command) { return Split(command.name, ' ').back(); }

[[noreturn]] void AskForCommand(std::span<const Command> commands, const std::string& group,
                                const char* given) {
  std::vector<std::string> names;
  for (const Command& command : commands) {
    if (GroupOf(command) == group) names.push_back(command.name);
    if (group.empty() && given != nullptr && LastWord(command) == given)
      throw InputError("'{}' is not a command; use tiletune {}", given, command.name);
  }
  throw InputError(
      "{}; use one of {}, or --help",
      given != nullptr ? fmt::format("'{}' is not a command", given) : "no command is given",
      Join(names, ", "));
}

// Last first, as CLI11 takes them. "help tune" stands for "tune --help".
std::vector<std::string> ReversedWords(int argc, char** argv) {
  std::vector<std::string> words(argv + 1, argv + argc);
  if (!words.empty() && words.front() == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  std::ranges::reverse(words);
  return words;
}

// An unset variable in a script would otherwise pass for an option that was left out. A description
// may be empty, and so may a config that leaves every knob to its default.
void RefuseEmptyValues(const CLI::App& app) {
  for (const CLI::Option* option : app.get_options()) {
    const std::string name = option->get_name();
    if (name.starts_with("--describe") || name == "--config") continue;
    if (std::ranges::count(option->results(), "") > 0)
      throw InputError("{} is given an empty value; give it one, or leave it out", name);
  }
}

// CLI11 says "--rename: 2 required NAME NEW missing".
std::string Reword(const std::string& complaint) {
  return std::regex_replace(complaint, std::regex(R"(^(\S+): \d+ required (.+) missing$)"),
                            "$1 must be followed by $2");
}

}  // namespace

Overrides ParseOverrides(const Arguments& arguments) {
  Overrides overrides{.pins = ParseConfig(Join(arguments.pins, ","))};
  for (const std::string& split : arguments.splits)
    overrides.splits.push_back(ParseSplitRule(split));
  return overrides;
}

std::optional<Invocation> ParseCommandLine(std::span<const Command> commands, int argc,
                                           char** argv) {
  Arguments arguments;
  if (const char* db = std::getenv("TILETUNE_DB"); db != nullptr && *db != '\0') arguments.db = db;

  CLI::App app("Finds the fastest correct matrix multiply kernel for a shape and a device.",
               "tiletune");
  app.set_version_flag("--version", "tiletune " TILETUNE_VERSION);
  app.require_subcommand(0, 1);
  app.footer("Example: tiletune tune dense:m=128,n=768,k=768");
  std::map<std::string, CLI::App*> apps = {{"", &app}};
  for (const Command& command : commands) {
    CLI::App* sub = apps.at(GroupOf(command))->add_subcommand(LastWord(command), command.summary);
    apps[command.name] = sub;
    sub->set_version_flag("--version", "tiletune " TILETUNE_VERSION);
    sub->footer("Example: tiletune " + command.example);
    for (const Takes takes : command.takes) AddOptions(*sub, takes, arguments);
  }
  std::string complaint;
  try {
    app.parse(ReversedWords(argc, argv));
  } catch (const CLI::Success& answer) {
    app.exit(answer);
    return std::nullopt;
  } catch (const CLI::ArgumentMismatch& error) {
    complaint = Reword(error.what());
  } catch (const CLI::ParseError& error) {
    complaint = error.what();
  }
  const Command* chosen = nullptr;
  for (const Command& command : commands) {
    if (apps.at(command.name)->parsed()) chosen = &command;
  }
  if (chosen == nullptr) AskForCommand(commands, "", argv[1]);
  if (chosen->run == nullptr) AskForCommand(commands, chosen->name, argv[2]);
  if (!complaint.empty()) throw InputError("{}; see tiletune {} --help", complaint, chosen->name);
  RefuseEmptyValues(*apps.at(chosen->name));
  return Invocation{chosen, arguments};
}

}  // namespace tiletune
