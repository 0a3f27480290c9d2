// What _job.py calls through ctypes. It ships with that file, so it has no header and may change.

#include "tuner/python/jobs.h"

namespace tiletune::python {
namespace {

// Each keyword is its name, its values and a null. One more null ends them.
Keywords ReadKeywords(const char* const* words) {
  Keywords keywords;
  for (; *words != nullptr; ++words) {
    Keyword& keyword = keywords.emplace_back(Keyword{*words});
    while (*++words != nullptr) keyword.values.emplace_back(*words);
  }
  return keywords;
}

struct Handle {
  Job job;
  // The last message, which Python copies.
  std::string json;
  std::string bytes;
};

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): C's names.
extern "C" {

// Null if there is no room for a thread.
Handle* tiletune_job_start(const char* tools, const char* name, const char* const* words) try {
  const auto work = [name = std::string(name), keywords = ReadKeywords(words)](Job& job) {
    return RunJob(name, keywords, job);
  };
  return new Handle{{tools, work}};
} catch (const std::exception&) {
  return nullptr;
}

// Null if the job has nothing to say yet.
const char* tiletune_job_next(Handle* handle, const char** bytes, size_t* size) try {
  std::optional<Message> message = handle->job.Next();
  if (!message) return nullptr;
  handle->json = api::FormatJson(message->json);
  handle->bytes = std::move(message->bytes);
  *bytes = handle->bytes.data();
  *size = handle->bytes.size();
  return handle->json.c_str();
} catch (const std::bad_alloc&) {
  return R"({"kind": "job_error", "value": "this machine ran out of memory"})";
}

// False if there is no room for the bytes.
bool tiletune_job_send(Handle* handle, const char* json, const char* bytes, size_t size) try {
  handle->job.Send({api::Json::parse(json), std::string(bytes, size)});
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

void tiletune_job_stop(Handle* handle) { handle->job.Stop(); }

void tiletune_job_free(Handle* handle) { delete handle; }

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

}  // namespace tiletune::python
