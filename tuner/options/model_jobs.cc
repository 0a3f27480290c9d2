#include "common/text.h"
#include "common/text_file.h"
#include "tuner/model/edits/edits.h"
#include "tuner/options/jobs.h"

namespace tiletune::opt {
namespace {

OptionList ModelArgument(std::string& model) {
  return OptionList().Text("model", model, "", "An .onnx file").Required();
}

OptionList DumpPassesOption(api::ModelOptions& options) {
  return OptionList().Text("--dump-passes", options.dump_passes, "DIR",
                           "Write the graph there after each pass");
}

OptionList TimedRunOptions(api::PackageOptions& options) {
  OptionList list;
  list.List("--input", options.inputs, "NAME=F.npy", "An input (default: seeded values)");
  list.Quantity("--time", options.seconds, ParseDuration, "TIME",
                "How long to time it for (default: 500ms)");
  return ForSession(options).Add(list, "Package options");
}

}  // namespace

OptionList ForStats(api::OnnxOptions& options) {
  return ModelArgument(options.model).Add(DumpPassesOption(options)).Add(ModelGroup(options));
}

OptionList ForConvert(api::OnnxOptions& options) {
  OptionList list = ModelArgument(options.model).Add(OutputOption(options.output)).Required();
  return list.Add(ModelGroup(options));
}

OptionList ForEdit(api::EditOptions& options) {
  OptionList list = ModelArgument(options.model).Add(OutputOption(options.output)).Required();
  for (const model::EditKind& kind : model::EditKinds()) {
    list.InOrder("--" + kind.name, kind.arguments, kind.help,
                 [&options, &kind](const Words& words) {
                   if (!std::ranges::all_of(words, IsUtf8))
                     throw InputError(
                         "what follows --{} is not UTF-8 text; use a terminal or a script in UTF-8",
                         kind.name);
                   options.edits.emplace_back(kind.name, words);
                 });
  }
  return list.Add(DimOption(options));
}

OptionList ForCompile(api::CompileOptions& options) {
  OptionList list = ModelArgument(options.model);
  list.Text("-o,--output", options.output, "FILE",
            "The package to write; with --abi, an .aar file or a folder for a C library");
  list.List("--abi", options.abis, "ABI",
            "Write a library that needs no runtime, for " + Join(AbiNames(), ", "));
  list.Text("--java-package", options.java_package, "NAME",
            "The package of an .aar file's classes (default: tiletune.NAME)");
  list.Flag("--no-fallback", options.no_fallback,
            "Leave out the builds that let a library run on devices other than those named");
  list.Quantity("--tune", options.tune_seconds, ParseDuration, "TIME",
                "Tune for up to this long first, as in 60s, and check the package on the device");
  list.Text("--name", options.name, "NAME",
            "The model's name in the package, or the library's (default: the file's)");
  list.Flag("--advice", options.advice, "List where each node runs, and why; -o is then optional");
  list.Quantity("--max-submit", options.max_submit_seconds, ParseDuration, "TIME",
                "The longest that one submission to the GPU should last, as in 4ms");
  list.Number("--jobs", options.jobs, 1, 1024, "Parallel compiles (default: one for each core)");
  list.Add(RequireTunedOption(options.require_tuned)).Add(DumpPassesOption(options));
  list.Add(SnapshotsOption(options)).Add(ModelGroup(options)).Add(DeviceGroup(options, &options));
  return list.Add(AgentGroup(options)).Add(WaitingGroup(options));
}

OptionList ForLink(api::LinkOptions& options) {
  OptionList list = OptionList().List("file", options.files, "", "The packages to join").Required();
  return list.Add(OutputOption(options.output)).Required();
}

OptionList ForInfo(std::string& package) {
  return OptionList().Text("package", package, "", "A .ttpkg file").Required();
}

OptionList ForDescribe(api::DescribeOptions& options) {
  OptionList list = ForInfo(options.package);
  list.Text("--from", options.from, "FILE.json",
            "Update the package from an edited copy of the JSON");
  return list.Add(OutputOption(options.output));
}

OptionList ForSession(api::PackageOptions& options) {
  OptionList list;
  list.Text("--name", options.name, "NAME", "Which model to run, if the package has several");
  list.Number("--build", options.build, 1, 1'000'000,
              "Which build to run, as model info numbers them (default: the best)");
  list.Text("--device", options.request.device, "[LABEL/]D",
            std::string(kDeviceHelp) + " (default: the best build's)");
  list.Number("--threads", options.request.threads, 1, 1024,
              "How many threads to use (default: as compiled)");
  return ForInfo(options.package)
      .Add(list, "Package options")
      .Add(AgentGroup(options))
      .Add(WaitingGroup(options));
}

OptionList ForModelRun(api::RunModelOptions& options) {
  OptionList list = TimedRunOptions(options);
  list.List("--output", options.outputs, "NAME=F.npy", "Save an output");
  list.Flag("--steps", options.steps,
            "Run once for each entry of the inputs' first axis, keeping the state");
  list.Text("--check", options.check, "MODEL.onnx",
            "Compare the outputs with a plain evaluation of this model");
  return list.Quantity(
      "--tolerance", options.tolerance, ParsePercentage, "PERCENT",
      "The error that --check allows, as a share of a tensor's largest value (default: 0.1%)");
}

OptionList ForProfile(api::ProfileOptions& options) {
  OptionList list = TimedRunOptions(options);
  list.Text("-o,--output", options.output, "FILE", "Also write the profile as an HTML page");
  list.Flag("--static", options.is_static, "Estimate the times from the log, and run nothing");
  list.Quantity("--slower-than", options.slower_than_seconds, ParseWait, "TIME",
                "List the layers that take longer than this, as in 100us, with what to try");
  return list.Add(LogOption(options.db));
}

}  // namespace tiletune::opt
