// tiletune as a library. Each job is a function of its options and a context, and returns what it
// has found or made. It never prints or exits: it throws InputError, JobError or Interrupted.
#pragma once

#include <atomic>
#include <filesystem>

#include "tuner/measure/compile_server.h"
#include "tuner/search/search.h"

namespace tiletune::api {

struct SearchStatus {
  const Task& task;
  Progress progress;
  // Then the searches of several workloads alternate.
  bool takes_turns = false;
};

struct TuneRow;

// Hears what a job has to say while it runs, from any of its threads. `device` is a name where
// several are tuned at once, and else empty.
class Observer {
 public:
  virtual ~Observer() = default;

  virtual void OnNote(const std::string& /*text*/) {}
  virtual void OnWarning(const std::string& /*text*/) {}
  // Of one part of a job, which goes on with the rest.
  virtual void OnFailure(const std::string& /*text*/) {}

  virtual void OnSearch(const std::string& /*device*/, const SearchStatus& /*status*/) {}
  virtual void OnSearchEnd(const TuneRow& /*row*/) {}
  virtual void OnCompiled(int64_t /*kernels*/, int64_t /*of*/) {}
  // Again and again, what the device waits for, or "".
  virtual void OnWaiting(const std::string& /*device*/, const std::string& /*why*/) {}
  // What was in progress there has ended.
  virtual void OnIdle(const std::string& /*device*/) {}
};

struct Context {
  // The folder that holds tiletune and tiletune-agent.
  std::filesystem::path tools;
  Observer& observer;
  // Once this is set, from any thread, the job throws Interrupted. Finished trials stay in the log.
  const std::atomic<bool>* cancel = nullptr;
  // The program in `tools` that serves compiles.
  std::string compiler = "tiletune";

  void Note(const std::string& text) const { observer.OnNote(text); }
  void Warn(const std::string& text) const { observer.OnWarning(text); }
  std::vector<std::string> CompileCommand() const { return {tools / compiler, kCompileServerFlag}; }
};

}  // namespace tiletune::api
