// A job runs on a thread of its own, and Python polls it for messages. So no C++ frame is ever
// under a Python one: Ctrl-C, an exception in a warning filter or the interpreter's exit can come
// at any time.
#pragma once

#include <thread>

#include "common/mailbox.h"
#include "tuner/api/context.h"
#include "tuner/api/json.h"

namespace tiletune::python {

// From a job, `json` has a "kind" and a "value". _job.py lists the kinds.
struct Message {
  api::Json json;
  // Tensors, end to end.
  std::string bytes;
};

class Job final : api::Observer {
 public:
  // What the work returns or throws is the last message.
  Job(const std::filesystem::path& tools, const std::function<api::Json(Job&)>& work);
  Job(const Job&) = delete;
  ~Job() override { Stop(); }

  // For Python. Next gives up after a moment.
  std::optional<Message> Next();
  void Send(Message request) { requests_.Post(std::move(request)); }
  // Returns when the work has ended.
  void Stop();

  // For the work. AwaitRequest throws Interrupted once the job is stopped.
  const api::Context& context() const { return context_; }
  Message AwaitRequest();
  void Post(std::string_view kind, const api::Json& value, std::string bytes = "");

 private:
  void Run(const std::function<api::Json(Job&)>& work);
  void PostProgress(const std::string& device, const std::string& text);

  void OnNote(const std::string& text) override { Post("note", text); }
  void OnWarning(const std::string& text) override { Post("warning", text); }
  void OnFailure(const std::string& text) override { Post("failure", text); }
  void OnSearch(const std::string& device, const api::SearchStatus& status) override;
  void OnCompiled(int64_t kernels, int64_t of) override;
  void OnWaiting(const std::string& device, const std::string& why) override;
  void OnIdle(const std::string& device) override { PostProgress(device, ""); }

  std::atomic<bool> is_cancelled_ = false;
  std::atomic<bool> has_ended_ = false;
  const api::Context context_;
  Mailbox<Message> requests_;
  Mailbox<Message> messages_;
  std::once_flag stopping_;
  std::thread thread_;
};

}  // namespace tiletune::python
