// Candidates compile in long-lived child processes, so that a compiler's crash or hang costs one
// candidate and not the search.
#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "common/child_process.h"
#include "kernels/program/build.h"

namespace tiletune {

class Compiler {
 public:
  virtual ~Compiler() = default;

  // How many configs are worth submitting before the first is taken.
  virtual size_t Depth() const = 0;
  virtual void Submit(const Problem& problem, const std::string& config) = 0;

  // The result for the oldest config not yet taken.
  virtual OrFailure<Program> Take() = 0;
};

struct CompilePoolOptions {
  // Must lead to ServeCompiles.
  std::vector<std::string> command;
  int jobs = 1;
  // This machine's cores that are being timed. If it has no others, nothing is compiled ahead.
  std::vector<int> timed_cores;
  double limit_seconds = 60;
};

class CompilePool final : public Compiler {
 public:
  explicit CompilePool(CompilePoolOptions options);

  size_t Depth() const override;
  void Submit(const Problem& problem, const std::string& config) override;
  OrFailure<Program> Take() override;

 private:
  struct Request {
    size_t child;
    std::string message;
  };

  void Send(const Request& request);
  Failure Replace(size_t child, const std::string& cause);

  CompilePoolOptions options_;
  std::vector<int> spare_cores_;
  std::vector<std::unique_ptr<ChildProcess>> children_;
  std::deque<Request> pending_;
  size_t submitted_ = 0;
};

// The child's side. Returns when the parent has gone.
void ServeCompiles();

}  // namespace tiletune
