// Finding in the log what the user means.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "tuner/api/context.h"
#include "tuner/api/options.h"
#include "tuner/log/log.h"

namespace tiletune::api {

struct ConfigChoice {
  // Complete, unless it is one that will be rejected.
  Config config;
  // "given", "log", "model" or "default".
  std::string source;
  std::optional<Record> record;
};

// For a job to which a missing log is a mistake, and not an empty one. Throws InputError.
void RequireLog(const std::string& path);

// The log, for a job that only reads results. One that compiles a result's config learns whether
// its time still holds, and that alone is written back.
class Results {
 public:
  Results(const std::string& path, const Context& context)
      : path_(path), context_(context), log_(Log::ForReading(path)) {}

  const Log& log() const { return *log_; }

  // The one given, else the log's best for this very task, even if it is out of date, else the
  // default.
  ConfigChoice LookUp(const std::optional<std::string>& given, const Task& task) const;

  // The same, with a note that says why it is the default.
  ConfigChoice Choose(const std::optional<std::string>& given, const Task& task) const;

  // Takes in what the record's config compiles to now.
  void Compare(Record& record, const OrFailure<Program>& program);

  // The same for a choice that is about to be used, with a warning if it is out of date.
  void Compare(ConfigChoice& choice, const OrFailure<Program>& program);

  // Gives up any lock. What has been learnt is kept if the log can be written.
  void Close();

 private:
  const std::string path_;
  const Context& context_;
  std::optional<Log> log_;
  // Hashes of programs, by trial.
  std::map<std::string, std::string> learnt_;
};

struct LoggedBest {
  Record record;
  std::shared_ptr<const Device> device;
};

DType DTypeOf(const Record& record);

// Finds the records that agree with --cache, and with whichever of --device, --threads and --isa
// are given. Both arguments must outlive it.
class BestFinder {
 public:
  BestFinder(const DeviceOptions& options, const Log& log);

  std::vector<LoggedBest> Find(const std::optional<Workload>& workload);

 private:
  const DeviceOptions& options_;
  const Log& log_;

  // Null where a device is not the one meant. Working one out from its facts is slow.
  std::map<std::string, std::shared_ptr<const Device>> devices_;
};

// Such as "pi/cpu (neon, 1 thread, --cache warm, fingerprint 1a2b3c)".
std::string DescribeKey(const Record& record);

// Why the workload's records, if it has any, are not the ones wanted.
std::string ExplainAbsence(const Workload& workload, const Log& log);

// "dense:m=8,n=8,k=8 on pi/cpu (neon, 1 thread)".
std::string Describe(const Task& task);

bool IsNoisy(const Estimate& time);
void WarnIfNoisy(const Record& record, const Context& context);

}  // namespace tiletune::api
