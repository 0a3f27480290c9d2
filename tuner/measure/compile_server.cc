#include "tuner/measure/compile_server.h"

#include <fmt/format.h>

#include <iterator>
#include <sstream>

#include "common/channel.h"
#include "common/error.h"
#include "common/overloaded.h"
#include "kernels/map/encode.h"
#include "kernels/ops/registry.h"
#include "proto/encoding.h"

namespace tiletune {
namespace {

// Both ends are the same build, so the messages need no versions. A request is a line each for the
// target and the workload; its attachment and two maps, each after a line with its size; and the
// config. The first map has the workload's open sizes as its shape, and its formula, or else 0, as
// its term. With no workload, it is what to compile. The second is the prologue, or is empty. A
// reply is a fault's number and its detail, or kCompiled and a program.
constexpr char kCompiled = 'P';

std::string EncodeRequest(const Target& target, std::string_view workload,
                          std::string_view attachment, std::string_view map,
                          std::string_view prologue, std::string_view config) {
  // Taken apart, so that a new field cannot be forgotten here.
  const auto& [isa, l1_bytes, l2_bytes, threads, speeds, gpu, pipeline, sme_vector_bytes] = target;
  const auto [kind, gpu_threads, shared_bytes, buffer_bytes, buffers, registers, subgroups] =
      gpu.value_or(GpuLimits());
  const std::initializer_list<int64_t> numbers = {l1_bytes,         l2_bytes,
                                                  threads,          static_cast<int>(pipeline),
                                                  sme_vector_bytes, static_cast<int>(kind),
                                                  gpu_threads,      shared_bytes,
                                                  buffer_bytes,     buffers,
                                                  registers,        subgroups};
  return fmt::format("{} {} {} {}\n{}\n{}\n{}{}\n{}{}\n{}{}", isa.name, isa.arch,
                     fmt::join(numbers, " "), fmt::join(speeds, " "), workload, attachment.size(),
                     attachment, map.size(), map, prologue.size(), prologue, config);
}

std::string TakeLine(std::string_view& text) {
  const std::string line(text.substr(0, text.find('\n')));
  text.remove_prefix(line.size() + 1);
  return line;
}

std::string_view TakeSized(std::string_view& text) {
  const size_t size = std::stoul(TakeLine(text));
  const std::string_view bytes = text.substr(0, size);
  text.remove_prefix(size);
  return bytes;
}

Target DecodeTarget(const std::string& line) {
  std::string isa;
  std::string arch;
  Target t;
  GpuLimits gpu;
  int pipeline = 0;
  int gpu_kind = 0;
  std::istringstream words(line);
  words >> isa >> arch >> t.l1_bytes >> t.l2_bytes >> t.threads >> pipeline >> t.sme_vector_bytes >>
      gpu_kind >> gpu.threads >> gpu.shared_bytes >> gpu.buffer_bytes >> gpu.buffers >>
      gpu.registers >> gpu.subgroup_operations;
  t.speeds.assign(std::istream_iterator<int>(words), {});
  t.pipeline = static_cast<Pipeline>(pipeline);
  gpu.kind = static_cast<GpuKind>(gpu_kind);
  t.isa = FindIsa(isa, arch);
  if (arch == kGpuArch) t.gpu = gpu;
  return t;
}

OrFailure<Program> CompileRequest(std::string_view request) try {
  const Target t = DecodeTarget(TakeLine(request));
  const std::string workload = TakeLine(request);
  const std::string_view attachment = TakeSized(request);
  const std::string_view map = TakeSized(request);
  const std::string_view prologue = TakeSized(request);
  if (workload.empty()) return BuildMap(DecodeMap(map), t, ParseConfig(request));

  Workload parsed = ParseSpelling(workload, attachment);
  const Map rest = DecodeMap(map);
  if (!rest.term.is_index()) parsed = parsed->WithFormula(rest.term);
  for (const Probe probe : {Probe::kMultiply, Probe::kReadMemory, Probe::kReadCache}) {
    if (request == SpellProbe(probe)) return BuildProbe(probe, t, parsed->dtype());
  }
  return BuildProgram({parsed, t, false, rest.shape,
                       prologue.empty() ? std::nullopt : std::optional(DecodeMap(prologue))},
                      ParseConfig(request));
} catch (const std::exception& error) {
  return Failure{Fault::kCompileError, error.what()};
}

std::string EncodeReply(const OrFailure<Program>& result) {
  return std::visit(
      Overloaded{[](const Program& program) { return kCompiled + Encode(program); },
                 [](const Failure& f) { return static_cast<char>(f.fault) + f.detail; }},
      result);
}

}  // namespace

std::string SpellProbe(Probe probe) { return fmt::format("probe-{}", static_cast<int>(probe)); }

std::string RequestFor(const Problem& problem, const std::string& config) {
  return EncodeRequest(problem.target, Spell(Tunable(problem.workload)),
                       problem.workload->Attachment(),
                       EncodeMap({problem.open_sizes, problem.workload->formula().value_or(0)}),
                       problem.prologue ? EncodeMap(*problem.prologue) : "", config);
}

std::string RequestFor(const MapOnTarget& map, const std::string& config) {
  return EncodeRequest(map.target, "", "", EncodeMap(map.map), "", config);
}

OrFailure<Program> DecodeReply(const std::string& reply) {
  if (reply.at(0) != kCompiled) return Failure{FaultFromNumber(reply[0]), reply.substr(1)};
  if (std::optional<Program> program = Decode<Program>(reply.substr(1))) return *program;
  throw JobError("the compiler sent a malformed program");
}

void ServeCompiles() {
  const Channel parent = Channel::ToParent();
  while (const std::optional<std::string> request = parent.Receive()) {
    parent.Send(EncodeReply(CompileRequest(*request)));
  }
}

}  // namespace tiletune
