#include "tuner/python/job.h"

#include "common/interrupt.h"
#include "common/text.h"
#include "tuner/api/tune.h"

namespace tiletune::python {

Job::Job(const std::filesystem::path& tools, const std::function<api::Json(Job&)>& work)
    : context_{tools, *this, &is_cancelled_}, thread_([this, work] { Run(work); }) {}

std::optional<Message> Job::Next() {
  const bool had_ended = has_ended_;
  std::optional<Message> message = messages_.Take();
  if (message || !had_ended) return message;
  return Message{{{"kind", "job_error"}, {"value", "the session has ended; open it again"}}};
}

void Job::Stop() {
  is_cancelled_ = true;
  requests_.Close();
  std::call_once(stopping_, [this] { thread_.join(); });
}

Message Job::AwaitRequest() {
  for (;; ThrowIfInterrupted()) {
    if (std::optional<Message> request = requests_.Take()) return std::move(*request);
  }
}

void Job::Post(std::string_view kind, const api::Json& value, std::string bytes) {
  messages_.Post({{{"kind", kind}, {"value", value}}, std::move(bytes)});
}

void Job::Run(const std::function<api::Json(Job&)>& work) {
  const InterruptScope scope(&is_cancelled_);
  try {
    Post("result", work(*this));
  } catch (const InputError& error) {
    Post("input_error", error.what());
  } catch (const Interrupted&) {
    Post("job_error", "interrupted");
  } catch (const std::bad_alloc&) {
    Post("job_error", "this machine ran out of memory; use a smaller shape");
  } catch (const std::exception& error) {
    Post("job_error", error.what());
  }
  has_ended_ = true;
}

void Job::PostProgress(const std::string& device, const std::string& text) {
  Post("progress", api::Json::array({device, text}));
}

void Job::OnSearch(const std::string& device, const api::SearchStatus& status) {
  PostProgress(device, fmt::format("{}: {}", Spell(status.task.workload), api::Describe(status)));
}

void Job::OnCompiled(int64_t kernels, int64_t of) {
  PostProgress("", fmt::format("compiled {} of {}", kernels, Count(of, "kernel")));
}

void Job::OnWaiting(const std::string& device, const std::string& why) {
  if (!why.empty()) PostProgress(device, why);
}

}  // namespace tiletune::python
