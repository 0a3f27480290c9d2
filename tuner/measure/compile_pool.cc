#include "tuner/measure/compile_pool.h"

#include <algorithm>

#include "common/cores.h"
#include "common/error.h"
#include "common/interrupt.h"
#include "common/text.h"

namespace tiletune {
namespace {

constexpr double kPollSeconds = 0.05;

std::vector<int> CoresBesides(const std::vector<int>& taken) {
  std::vector<int> cores = AllowedCores();
  std::erase_if(cores, [&](int core) { return std::ranges::count(taken, core) > 0; });
  return cores;
}

// Empty if the child has died, or was suspended. Throws JobError if it is overdue.
std::optional<std::string> Ask(ChildProcess& child, const std::string& request,
                               double limit_seconds) {
  child.channel().Send(request);
  for (int polls = 0; !child.channel().Wait(kPollSeconds); ++polls) {
    ThrowIfInterrupted();
    if (child.IsStopped()) return std::nullopt;
    if (polls * kPollSeconds >= limit_seconds) {
      throw JobError("the compiler ran past {}; use a smaller tile", FormatSeconds(limit_seconds));
    }
  }
  return child.channel().Receive();
}

}  // namespace

OrFailure<Program> Compiler::Compile(const Problem& problem, const std::string& config) {
  const auto result = std::make_shared<Mailbox<OrFailure<Program>>>();
  Submit(problem, config,
         [result](OrFailure<Program> program) { result->Post(std::move(program)); });
  for (;; ThrowIfInterrupted()) {
    if (std::optional<OrFailure<Program>> program = result->Take()) return *program;
  }
}

CompilePool::CompilePool(CompilePoolOptions options)
    : options_(std::move(options)),
      spare_cores_(CoresBesides(options_.timed_cores)),
      borrows_(options_.may_borrow && !spare_cores_.empty() &&
               std::ssize(spare_cores_) < options_.jobs) {
  do {
    tenders_.emplace_back([this] { TendChild(); });
  } while (std::ssize(tenders_) < std::min<int64_t>(options_.jobs, std::ssize(spare_cores_)));
}

CompilePool::~CompilePool() {
  is_stopping_ = true;
  requests_.Close();
}

size_t CompilePool::Lookahead() const {
  return spare_cores_.empty() ? 0 : tenders_.size() + (borrows_ ? 1 : 0);
}

void CompilePool::CompileWhileIdle() {
  const std::optional<Request> request = borrows_ ? requests_.TakeLeftOver() : std::nullopt;
  if (request) request->deliver(CompileIn(borrower_, options_.timed_cores, request->message));
}

void CompilePool::Submit(const Problem& problem, const std::string& config, Deliver deliver) {
  requests_.Post({RequestFor(problem, config), std::move(deliver)});
}

void CompilePool::Submit(const MapOnTarget& map, const std::string& config, Deliver deliver) {
  requests_.Post({RequestFor(map, config), std::move(deliver)});
}

OrFailure<Program> CompilePool::CompileIn(std::optional<ChildProcess>& child,
                                          std::span<const int> cores,
                                          const std::string& request) const try {
  for (int kills = 1;; ++kills) {
    if (!child) {
      child.emplace(options_.command);
      if (!cores.empty()) child->RestrictTo(cores);
    }
    if (const auto reply = Ask(*child, request, options_.limit_seconds)) return DecodeReply(*reply);
    const ChildProcess::Ending ending = child->Finish();
    if (!ending.was_killed || kills == kMaxKills)
      throw JobError("the compiler {}", ending.description);
    child.reset();
  }
} catch (const JobError& error) {
  // If none could start, the config is not at fault, and the next search tries it again.
  const Fault fault = child ? Fault::kCompileError : Fault::kDeviceError;
  child.reset();
  return Failure{fault, error.what()};
}

void CompilePool::TendChild() try {
  const InterruptScope scope(&is_stopping_);
  std::optional<ChildProcess> child;
  for (;; ThrowIfInterrupted()) {
    const std::optional<Request> request = requests_.Take();
    if (!request) continue;
    request->deliver(CompileIn(child, spare_cores_, request->message));
  }
} catch (const Interrupted&) {
  return;
}

}  // namespace tiletune
