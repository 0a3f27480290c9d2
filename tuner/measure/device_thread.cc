#include "tuner/measure/device_thread.h"

#include <algorithm>

#include "common/interrupt.h"

namespace tiletune {
namespace {

constexpr double kFirstRetrySeconds = 0.2;
constexpr double kLongestRetrySeconds = 3;
// Each look at such an agent may disturb another search that is timing it.
constexpr double kUnsuitableRetrySeconds = 300;

class Unsuitable : public JobError {
  using JobError::JobError;
};

}  // namespace

DeviceThread::DeviceThread(Member member, const DeviceSettings& settings,
                           std::function<void(Event)> report)
    : member_(std::move(member)), settings_(settings), report_(std::move(report)) {}

void DeviceThread::Stop() {
  is_stopping_ = true;
  jobs_.Close();
}

void DeviceThread::Live() {
  const InterruptScope scope(&is_stopping_);
  try {
    for (double pause = kFirstRetrySeconds;; pause = std::min(2 * pause, kLongestRetrySeconds)) {
      try {
        const Device device = Reach();
        pause = kFirstRetrySeconds;
        Serve(device);
      } catch (const Unsuitable& error) {
        report_(Lost{error.what(), /*is_unsuitable=*/true});
        pause = kUnsuitableRetrySeconds;
      } catch (const AgentLost& error) {
        report_(Lost{error.what()});
      }
      member_.agent.reset();
      SleepUnlessInterrupted(pause);
    }
  } catch (...) {
    report_(Broken{std::current_exception()});
  }
  member_.agent.reset();
}

// Whatever is amiss with an agent that comes back must not end the others' search.
Device DeviceThread::Reach() {
  try {
    if (!member_.agent) {
      member_.agent.emplace(member_.route);
      if (settings_.request.WantsGpu()) member_.agent->AskForGpus();
    }
  } catch (const Error& error) {
    throw AgentLost("{}", error.what());
  }
  std::string why = "is unlike " + settings_.device.name;
  try {
    Device device = SelectDevice(member_.agent->facts(), settings_.request);
    if (device.IsLike(settings_.device)) return device;
  } catch (const InputError& error) {
    why += fmt::format(" ({})", error.what());
  }
  throw Unsuitable("{} {}, and stays out of its search", member_.route.name, why);
}

void DeviceThread::Serve(const Device& device) {
  Agent& agent = *member_.agent;
  std::optional<TestBench> bench;
  while (true) {
    agent.AwaitTurn(device, settings_.rest,
                    [this](const std::string& why) { report_(Waiting{why}); });
    report_(Ready{});
    std::optional<BenchJob> job;
    while (!(job = jobs_.Take())) ThrowIfInterrupted();
    if (job->test_vectors->workload->is_custom() && !agent.CanRunCustomKernels())
      throw Unsuitable("{} is too old for a kernel of your own; upgrade it", member_.route.name);
    if (!bench || &bench->test_vectors() != job->test_vectors.get())
      bench.emplace(agent, device, job->test_vectors);
    report_(job->run(*bench));
  }
}

}  // namespace tiletune
