#include "tuner/measure/compile_pool.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <sstream>

#include "common/child_process.h"
#include "common/cores.h"
#include "common/error.h"
#include "common/interrupt.h"
#include "common/overloaded.h"
#include "common/text.h"
#include "kernels/map/encode.h"
#include "proto/encoding.h"

namespace tiletune {
namespace {

constexpr double kPollSeconds = 0.05;

// Both ends are the same build, so the messages need no versions. A request is a line for the
// target, a line for the workload, and then the config; or an empty line, and then a map. A reply
// is a fault's number and its detail, or kCompiled and a program.
constexpr char kCompiled = 'P';

std::string EncodeRequest(const Target& t, std::string_view workload, std::string_view rest) {
  const GpuLimits gpu = t.gpu.value_or(GpuLimits());
  return fmt::format("{} {} {} {} {} {} {} {} {} {} {}\n{}\n{}", t.isa.name, t.isa.arch, t.l1_bytes,
                     t.l2_bytes, t.threads, static_cast<int>(gpu.kind), gpu.threads,
                     gpu.shared_bytes, gpu.buffer_bytes, gpu.buffers, fmt::join(t.speeds, " "),
                     workload, rest);
}

std::string TakeLine(std::string_view& text) {
  const std::string line(text.substr(0, text.find('\n')));
  text.remove_prefix(line.size() + 1);
  return line;
}

Target DecodeTarget(const std::string& line) {
  std::string isa;
  std::string arch;
  Target t;
  GpuLimits gpu;
  int gpu_kind = 0;
  std::istringstream words(line);
  words >> isa >> arch >> t.l1_bytes >> t.l2_bytes >> t.threads >> gpu_kind >> gpu.threads >>
      gpu.shared_bytes >> gpu.buffer_bytes >> gpu.buffers;
  t.speeds.assign(std::istream_iterator<int>(words), {});
  gpu.kind = static_cast<GpuKind>(gpu_kind);
  t.isa = FindIsa(isa, arch);
  if (arch == kGpuArch) t.gpu = gpu;
  return t;
}

OrFailure<Program> CompileRequest(std::string_view request) try {
  const Target t = DecodeTarget(TakeLine(request));
  const std::string workload = TakeLine(request);
  if (workload.empty()) return BuildMap(DecodeMap(request), t);
  const Workload parsed = ParseWorkloads(workload).front();
  for (const Probe probe : {Probe::kMultiply, Probe::kReadMemory, Probe::kReadCache}) {
    if (request == SpellProbe(probe)) return BuildProbe(probe, t, parsed.dtype);
  }
  return BuildProgram({parsed, t}, ParseConfig(request));
} catch (const std::exception& error) {
  return Failure{Fault::kCompileError, error.what()};
}

std::string EncodeReply(const OrFailure<Program>& result) {
  return std::visit(
      Overloaded{[](const Program& program) { return kCompiled + Encode(program); },
                 [](const Failure& f) { return static_cast<char>(f.fault) + f.detail; }},
      result);
}

OrFailure<Program> DecodeReply(const std::string& reply) {
  if (reply.at(0) != kCompiled) return Failure{FaultFromNumber(reply[0]), reply.substr(1)};
  if (std::optional<Program> program = Decode<Program>(reply.substr(1))) return *program;
  throw JobError("the compiler sent a malformed program");
}

std::vector<int> CoresBesides(const std::vector<int>& taken) {
  std::vector<int> cores = AllowedCores();
  std::erase_if(cores, [&](int core) { return std::ranges::count(taken, core) > 0; });
  return cores;
}

// Throws JobError if the child is of no more use.
OrFailure<Program> Ask(ChildProcess& child, const std::string& request, double limit_seconds) {
  child.channel().Send(request);
  for (int polls = 0; !child.channel().Wait(kPollSeconds); ++polls) {
    ThrowIfInterrupted();
    if (polls * kPollSeconds >= limit_seconds) {
      throw JobError("the compiler ran past {}", FormatSeconds(limit_seconds));
    }
  }
  const std::optional<std::string> reply = child.channel().Receive();
  if (!reply) throw JobError("the compiler {}", child.Finish().description);
  return DecodeReply(*reply);
}

}  // namespace

std::string SpellProbe(Probe probe) { return fmt::format("probe-{}", static_cast<int>(probe)); }

OrFailure<Program> Compiler::Compile(const Problem& problem, const std::string& config) {
  const auto result = std::make_shared<Mailbox<OrFailure<Program>>>();
  Submit(problem, config,
         [result](OrFailure<Program> program) { result->Post(std::move(program)); });
  for (;; ThrowIfInterrupted()) {
    if (std::optional<OrFailure<Program>> program = result->Take()) return *program;
  }
}

CompilePool::CompilePool(CompilePoolOptions options)
    : options_(std::move(options)), spare_cores_(CoresBesides(options_.timed_cores)) {
  do {
    tenders_.emplace_back([this] { TendChild(); });
  } while (std::ssize(tenders_) < std::min<int64_t>(options_.jobs, std::ssize(spare_cores_)));
}

CompilePool::~CompilePool() {
  is_stopping_ = true;
  requests_.Close();
}

void CompilePool::Submit(const Problem& problem, const std::string& config, Deliver deliver) {
  requests_.Post(
      {EncodeRequest(problem.target, Spell(problem.workload), config), std::move(deliver)});
}

void CompilePool::Submit(const Map& map, const Target& target, Deliver deliver) {
  requests_.Post({EncodeRequest(target, "", EncodeMap(map)), std::move(deliver)});
}

void CompilePool::TendChild() try {
  InterruptThisThreadBy(&is_stopping_);
  std::optional<ChildProcess> child;
  for (;; ThrowIfInterrupted()) {
    const std::optional<Request> request = requests_.Take();
    if (!request) continue;
    try {
      if (!child) {
        child.emplace(options_.command);
        if (!spare_cores_.empty()) child->RestrictTo(spare_cores_);
      }
      request->deliver(Ask(*child, request->message, options_.limit_seconds));
    } catch (const JobError& error) {
      child.reset();
      request->deliver(Failure{Fault::kCompileError, error.what()});
    }
  }
} catch (const Interrupted&) {
  return;
}

void ServeCompiles() {
  const Channel parent = Channel::ToParent();
  while (const std::optional<std::string> request = parent.Receive()) {
    parent.Send(EncodeReply(CompileRequest(*request)));
  }
}

}  // namespace tiletune
