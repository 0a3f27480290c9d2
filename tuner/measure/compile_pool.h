// Candidates compile in long-lived child processes, so that a compiler's crash or hang costs one
// candidate and not the search.
#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "common/child_process.h"
#include "common/mailbox.h"
#include "tuner/measure/compile_server.h"

namespace tiletune {

class Compiler {
 public:
  using Deliver = std::function<void(OrFailure<Program>)>;

  virtual ~Compiler() = default;

  // How many configs it can work on while the devices are timing others.
  virtual size_t Lookahead() const = 0;

  // Thread-safe. Configs are begun in order, and `deliver` is called from any thread.
  virtual void Submit(const Problem& problem, const std::string& config, Deliver deliver) = 0;

  // For a caller that has the lease and nothing to time. It may compile a config that is waiting,
  // on the device's own cores.
  virtual void CompileWhileIdle() {}

  // Waits for the result, and heeds Ctrl-C.
  OrFailure<Program> Compile(const Problem& problem, const std::string& config);
};

struct CompilePoolOptions {
  // Must lead to ServeCompiles.
  std::vector<std::string> command;
  int jobs = 1;
  // This machine's cores that are being timed. If it has no others, nothing is compiled ahead.
  std::vector<int> timed_cores;
  // Whether CompileWhileIdle may use them, when there are fewer others than jobs.
  bool may_borrow = false;
  double limit_seconds = 60;
};

class CompilePool final : public Compiler {
 public:
  explicit CompilePool(CompilePoolOptions options);
  ~CompilePool() override;

  size_t Lookahead() const override;
  void Submit(const Problem& problem, const std::string& config, Deliver deliver) override;
  void CompileWhileIdle() override;

  // For what BuildMap makes of it.
  void Submit(const MapOnTarget& map, const std::string& config, Deliver deliver);

 private:
  struct Request {
    std::string message;
    Deliver deliver;
  };

  // Starts the child if there is none, and leaves none that is of no more use.
  OrFailure<Program> CompileIn(std::optional<ChildProcess>& child, std::span<const int> cores,
                               const std::string& request) const;
  void TendChild();

  const CompilePoolOptions options_;
  const std::vector<int> spare_cores_;
  const bool borrows_;
  std::optional<ChildProcess> borrower_;
  Mailbox<Request> requests_;
  std::atomic<bool> is_stopping_ = false;
  // One for each child.
  std::vector<std::jthread> tenders_;
};

}  // namespace tiletune
