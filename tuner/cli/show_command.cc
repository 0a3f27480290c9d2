#include "common/error.h"
#include "kernels/program/build.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/lookup.h"
#include "tuner/cli/machines.h"
#include "tuner/cli/output.h"
#include "tuner/cli/workload_list.h"

namespace tiletune {
namespace {

// In the JSON from which flatc makes a Program of program.fbs.
std::string ToFlatcJson(const Program& program) {
  Json json = {{"arch", program.arch}};
  for (const fb::BufferT& b : program.buffers) {
    json["buffers"].push_back({{"name", b.name},
                               {"role", fb::EnumNameRole(b.role)},
                               {"bytes", b.bytes},
                               {"alignment", b.alignment}});
  }
  for (const fb::StepT& s : program.steps) {
    Json bindings = Json::array();
    for (const fb::Binding& b : s.bindings)
      bindings.push_back({{"buffer", b.buffer()}, {"offset", b.offset()}});
    json["steps"].push_back({{"kernel", s.kernel},
                             {"bindings", bindings},
                             {"items", s.items},
                             {"slots", s.slots},
                             {"setup", s.setup},
                             {"passes", s.passes}});
  }
  for (const fb::KernelT& k : program.kernels) {
    json["kernels"].push_back({{"name", k.name},
                               {"threads", k.threads},
                               {"shared_bytes", k.shared_bytes},
                               {"image", k.image}});
  }
  return json.dump() + "\n";
}

std::string Emit(const Problem& problem, const Config& config, const std::string& what) {
  if (what == "program") return ToFlatcJson(ValueOrThrow(BuildProgram(problem, config)));
  static const std::map<std::string, Listing> kListings = {{"loops", Listing::kLoops},
                                                           {"llvm", Listing::kLlvm},
                                                           {"asm", Listing::kAssembly},
                                                           {"glsl", Listing::kGlsl},
                                                           {"spirv", Listing::kSpirv}};
  return ValueOrThrow(ListProgram(problem, config, kListings.at(what)));
}

int Show(const Arguments& arguments) {
  const Workload workload = ReadOneWorkload(arguments, "show");
  const Log log = Log::ForReading(arguments.db);
  const Task task{workload, FindDevice(arguments, log), arguments.cache};
  const ConfigChoice choice = ChooseConfig(arguments, task, log);
  const std::string text = Emit({workload, task.device.target}, choice.config, arguments.emit);
  if (arguments.json) {
    PrintJson({{"workload", Spell(workload)},
               {"device", task.device.name},
               {"config", Spell(choice.config)},
               {"config_source", choice.source},
               {"emit", arguments.emit},
               {"text", text}});
  } else {
    Note(fmt::format("{} ({})", Spell(choice.config), choice.source));
    fmt::print("{}", text);
  }
  return 0;
}

}  // namespace

Command ShowCommand() {
  return {"show",
          "Print what a config compiles to",
          "show dense:m=8,n=64,k=256 --emit asm",
          {Takes::kWorkloads, Takes::kEmit, Takes::kConfig, Takes::kDevice, Takes::kAgent,
           Takes::kSnapshot, Takes::kLog, Takes::kJson},
          Show};
}

}  // namespace tiletune
