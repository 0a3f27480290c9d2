#include <map>
#include <set>

#include "common/error.h"
#include "common/interrupt.h"
#include "common/text.h"
#include "kernels/program/build.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/lookup.h"
#include "tuner/cli/machines.h"
#include "tuner/cli/output.h"
#include "tuner/cli/workload_list.h"
#include "tuner/export/library.h"

namespace tiletune {
namespace {

// Where the command leaves them open, one thread and the best instruction set come first, as they
// do for `tune`. Anything else that differs is for the user to settle.
Device OnlyDevice(std::vector<Device> devices) {
  const auto describe = [&](const Device& d) {
    const bool has_namesake = std::ranges::any_of(devices, [&](const Device& other) {
      return other.name == d.name && other.fingerprint != d.fingerprint;
    });
    const std::string name = ShellQuote(has_namesake ? d.FullName() : d.name);
    if (d.gpu) return "--device " + name;
    return fmt::format("--device {} --threads {} --isa {}", name, d.target.threads,
                       d.target.isa.name);
  };
  const auto is_outranked = [&](const Device& d) {
    return std::ranges::any_of(devices, [&](const Device& other) {
      if (other.fingerprint != d.fingerprint) return false;
      return other.target.threads == d.target.threads ? other.target.isa.lanes > d.target.isa.lanes
                                                      : other.target.threads == 1;
    });
  };
  std::map<std::string, const Device*> distinct;
  for (const Device& d : devices) {
    if (!is_outranked(d))
      distinct.emplace(fmt::format("{} {}", d.fingerprint, d.target.threads), &d);
  }
  if (distinct.size() == 1) return *distinct.begin()->second;
  std::vector<std::string> choices;
  for (const auto& [key, device] : distinct) choices.push_back(describe(*device));
  throw InputError("the log has results for several devices; add {}", Join(choices, " or "));
}

// The machine that is named, else the one that these workloads were tuned on, else this one.
Device ChooseDevice(const Arguments& arguments, std::span<const NamedWorkload> entries,
                    const Log& log) {
  std::vector<Device> tuned;
  if (!NamesAMachine(arguments)) {
    BestFinder finder(arguments, log);
    std::set<const Device*> seen;
    for (const NamedWorkload& entry : entries) {
      for (const LoggedBest& best : finder.Find(entry.workload)) {
        if (seen.insert(best.device.get()).second) tuned.push_back(*best.device);
      }
    }
  }
  return tuned.empty() ? FindDevice(arguments, log) : OnlyDevice(std::move(tuned));
}

std::string AsIdentifier(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return text;
}

// A symbol depends on its own workload alone, so that it stays put when the list changes.
std::string Suffix(const NamedWorkload& entry) {
  if (!entry.name.empty()) return AsIdentifier(entry.name);
  const Workload& w = entry.workload;
  std::string suffix = fmt::format("m{}_n{}_k{}", w.m, w.n, w.k);
  if (w.batch != 1) suffix += fmt::format("_batch{}", w.batch);
  if (w.layout == Layout::kKN) suffix += "_kn";
  if (!w.epilogue.empty()) suffix += "_" + AsIdentifier(Spell(w.epilogue));
  return w.operation == Operation::kDense ? suffix + "_dense" : suffix;
}

ExportedKernel BuildKernel(const Arguments& arguments, std::string symbol, const Task& task,
                           const Log& log) {
  ThrowIfInterrupted();
  if (arguments.require_tuned && !arguments.config && !log.Best(task)) {
    throw JobError("--require-tuned is not met by {}: {}", Describe(task),
                   ExplainAbsence(task.workload, log));
  }
  const ConfigChoice choice = ChooseConfig(arguments, task, log);
  Program program = ValueOrThrow(BuildProgram({task.workload, task.device.target}, choice.config));
  if (choice.record && choice.record->program_hash != HashOf(program)) {
    throw JobError(
        "{} no longer compiles to the code that was measured, perhaps since LLVM changed; "
        "run tune again",
        Describe(task));
  }
  return {std::move(symbol),  task,         Spell(choice.config), choice.source,
          std::move(program), choice.record};
}

void PrintLibrary(const ExportedLibrary& library, std::span<const ExportedKernel> kernels) {
  Table table;
  for (const ExportedKernel& kernel : kernels) {
    table.push_back({kernel.symbol, Describe(kernel.task),
                     kernel.record ? FormatSeconds(kernel.record->time.seconds)
                                   : kernel.config_source + " config, not measured"});
  }
  PrintTable(table);
  for (const std::filesystem::path& file : library.files) fmt::print("  {}\n", file.string());
}

int Export(const Arguments& arguments) {
  CheckLibraryName(arguments.name);
  const std::vector<NamedWorkload> entries = ReadNamedWorkloads(arguments.workloads);
  const Log log = Log::ForReading(arguments.db);
  const Device device = ChooseDevice(arguments, entries, log);
  std::vector<ExportedKernel> kernels;
  for (const NamedWorkload& entry : entries) {
    const std::string symbol = arguments.name + (entries.size() == 1 ? "" : "_" + Suffix(entry));
    kernels.push_back(
        BuildKernel(arguments, symbol, {entry.workload, device, arguments.cache}, log));
  }
  const ExportedLibrary library = ExportLibrary(arguments.name, kernels, arguments.folder);
  if (library.lacks_pool) {
    Note(fmt::format("for a thread pool on {}, add tiletune_pool.c to your build",
                     device.facts.arch));
  }
  if (arguments.json) {
    Json result = Json::parse(library.manifest);
    for (const std::filesystem::path& file : library.files)
      result["files"].push_back(file.string());
    PrintJson(result);
  } else {
    PrintLibrary(library, kernels);
  }
  return 0;
}

}  // namespace

Command ExportCommand() {
  return {"export",
          "Write the best kernels as a C library, or for a GPU as a package",
          "export packed_dense:m=128,n=768,k=768 --name ffn -o ffn",
          {Takes::kWorkloads, Takes::kLibrary, Takes::kConfig, Takes::kDevice, Takes::kAgent,
           Takes::kSnapshot, Takes::kLog, Takes::kJson},
          Export};
}

}  // namespace tiletune
