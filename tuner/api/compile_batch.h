#pragma once

#include "common/interrupt.h"
#include "tuner/api/context.h"
#include "tuner/measure/compile_pool.h"

namespace tiletune::api {

// Compiles side by side, and tells the observer how far it has got.
class CompileBatch {
 public:
  using Take = std::function<void(const OrFailure<Program>&)>;

  CompileBatch(const Context& context, int64_t jobs)
      : context_(context),
        pool_({.command = context.CompileCommand(),
               .jobs = static_cast<int>(jobs),
               .limit_seconds = 600}) {}

  // As CompilePool::Submit.
  template <typename What, typename How>
  void Add(const What& what, const How& how, Take take) {
    ++count_;
    pool_.Submit(what, how, [this, take](OrFailure<Program> program) {
      ready_.Post([take, program = std::move(program)] { take(program); });
    });
  }

  // Hands over each result, on this thread.
  void Finish() {
    for (int64_t done = 0; done < count_; ThrowIfInterrupted()) {
      context_.observer.OnCompiled(done, count_);
      if (const std::optional<std::function<void()>> hand_over = ready_.Take()) {
        (*hand_over)();
        ++done;
      }
    }
    count_ = 0;
    context_.observer.OnIdle("");
  }

 private:
  const Context& context_;
  int64_t count_ = 0;
  Mailbox<std::function<void()>> ready_;
  CompilePool pool_;
};

}  // namespace tiletune::api
