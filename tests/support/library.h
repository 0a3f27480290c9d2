// Calling tiletune as a library, in the test's own process.
#pragma once

#include <functional>
#include <mutex>

#include "common/text.h"
#include "tests/support/shell.h"
#include "tuner/api/context.h"

namespace tiletune::api {

// Keeps all that a job says.
class Listener : public Observer {
 public:
  Context context() { return {BuiltProgram(""), *this, &cancel}; }

  std::string said() const {
    const std::scoped_lock lock(mutex_);
    return said_;
  }

  void OnNote(const std::string& text) override { Keep("note: " + text); }
  void OnWarning(const std::string& text) override { Keep("warning: " + text); }
  void OnFailure(const std::string& text) override { Keep("failure: " + text); }
  void OnSearch(const std::string& /*device*/, const SearchStatus& status) override {
    if (on_search) on_search(status);
  }

  std::atomic<bool> cancel = false;
  std::function<void(const SearchStatus&)> on_search;

 private:
  void Keep(const std::string& line) {
    const std::scoped_lock lock(mutex_);
    said_ += line + "\n";
  }

  mutable std::mutex mutex_;
  std::string said_;
};

// The options of a job, with all at their defaults but the workloads.
template <typename Options>
Options For(const Words& workloads) {
  Options options;
  options.workloads = workloads;
  return options;
}

}  // namespace tiletune::api
