#include "tuner/cli/model_options.h"

#include "common/text_file.h"
#include "tuner/cli/option_kinds.h"
#include "tuner/model/edits/edits.h"

namespace tiletune {
namespace {

// The name is the model's own text, and may hold anything.
void SetDim(std::map<std::string, int64_t>& dims, const std::string& text) {
  const size_t equals = std::min(text.rfind('='), text.size());
  const int64_t extent =
      ParseInteger(Trim(text.substr(std::min(equals + 1, text.size())))).value_or(0);
  const std::string name(Trim(text.substr(0, equals)));
  if (name.empty() || extent < 1 || extent > INT32_MAX) {
    throw InputError("cannot use --dim {}; write NAME=N, with N from 1 to {}", text, INT32_MAX);
  }
  if (dims.emplace(name, extent).first->second != extent)
    throw InputError("--dim {} is given twice; keep one", name);
}

void AddDims(CLI::App& app, Arguments& a) {
  const auto set_dims = [&](const std::vector<std::string>& texts) {
    for (const std::string& text : texts) SetDim(a.dims, text);
  };
  app.add_option_function<std::vector<std::string>>("--dim", set_dims,
                                                    "The value of a model's symbolic dimension")
      ->type_name("NAME=N")
      ->allow_extra_args(false);
}

}  // namespace

void AddModelOptions(CLI::App& app, Arguments& a) {
  AddDims(app, a);
  CLI::Option* const strict =
      app.add_flag("--strict-math", a.strict_math, "Keep only the rewrites that are exact");
  app.add_flag("--fast-math", a.fast_math,
               "Allow rewrites that can be worse than rounding, such as Winograd's")
      ->excludes(strict);
  app.add_option_function<std::string>(
         "--max-workspace",
         [&](const std::string& text) { a.max_workspace = ParseSize("--max-workspace", text); },
         "The most memory for what lies between a model's layers, at some cost in speed")
      ->type_name("4MiB");
}

void AddCompileOptions(CLI::App& app, Arguments& a) {
  app.add_option("--name", a.name, "The model's name in the package (default: the file's)")
      ->type_name("NAME")
      ->check([](const std::string& name) { return IsUtf8(name) ? "" : "it is not UTF-8 text"; });
  app.add_flag("--advice", a.advice, "List each node's back end, and why; -o may then be left out");
  AddDuration(app, "--max-submit", a.max_submit_seconds, false,
              "The longest that one submission to the GPU should last", "4ms");
  AddNumber(app, "--jobs", a.jobs, 1, 1024, "Parallel compiles (default: one for each core)");
}

// Each is noted as it is read, since their order counts.
void AddEditOptions(CLI::App& app, Arguments& a) {
  for (const model::EditKind& kind : model::EditKinds()) {
    const auto note = [&a, &kind](const std::vector<std::string>& words) {
      if (!std::ranges::all_of(words, IsUtf8))
        throw InputError("what follows --{} is not UTF-8 text; use a terminal or a script in UTF-8",
                         kind.name);
      a.edits.emplace_back(kind.name, words);
    };
    app.add_option_function<std::vector<std::string>>("--" + kind.name, note, kind.help)
        ->type_name(Join(kind.arguments, " "))
        ->expected(1)
        ->type_size(static_cast<int>(kind.arguments.size()))
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
        ->allow_extra_args(false)
        ->trigger_on_parse();
  }
  AddDims(app, a);
}

void AddRunOptions(CLI::App& app, Arguments& a) {
  app.add_option("--name", a.name, "Which of the package's models")->type_name("NAME");
  AddNumber(app, "--build", a.build, 1, 1'000'000,
            "Which of its builds, as model info numbers them");
  AddList(app, "--input", a.inputs, "NAME=F.npy", "An input (default: seeded values)");
  app.add_option("--device", a.request.device,
                 "cpu, cpu:big, cpu:mid, cpu:little, cpu:all, cpu:cores=4-7, vulkan or vulkan:N "
                 "(default: whichever the best build is for)")
      ->type_name("[LABEL/]D");
  AddNumber(app, "--threads", a.request.threads, 1, 1024, "Default: those it was compiled for");
  AddDuration(app, "--time", a.seconds, false, "How long to time it for (default: 500ms)");
}

void AddCheckOptions(CLI::App& app, Arguments& a) {
  AddList(app, "--output", a.outputs, "NAME=F.npy", "Save an output");
  app.add_option("--check", a.check, "Compare with a plain evaluation of this model")
      ->type_name("MODEL.onnx");
  app.add_option_function<std::string>(
         "--tolerance",
         [&](const std::string& text) { a.tolerance = ParsePercentage("--tolerance", text); },
         "The error that --check allows, as a share of a tensor's largest value")
      ->type_name("0.1%");
}

void AddProfileOptions(CLI::App& app, Arguments& a) {
  app.add_flag("--static", a.is_static, "Run nothing: estimate from the log and the cost estimate");
  AddDuration(app, "--slower-than", a.slower_than_seconds, true,
              "List the layers that take longer, with what to try", "100us");
}

void AddDescribeOptions(CLI::App& app, Arguments& a) {
  app.add_option("--from", a.descriptions,
                 "Take the names and descriptions from an edited copy of the JSON")
      ->type_name("FILE.json");
}

}  // namespace tiletune
