#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "agent/worker/daemon_link.h"
#include "agent/worker/instance.h"
#include "agent/worker/residents.h"

namespace tiletune {

// Carries out jobs: fill, run, check, time.
class Runner {
 public:
  explicit Runner(DaemonLink& link) : link_(link) {}

  Report Run(const Job& job);

 private:
  // These two fill in the report, and return false once it holds a failure.
  bool Check(const Job& job, const fb::CheckT& check, Report& report);
  bool Judge(int program, const Instance& instance, const fb::CaseT& test_case, Report& report);
  void Time(const Job& job, const fb::TimingT& timing, Report& report);

  void ReleaseUnneeded(const Job& job);
  void PinThreads(const std::vector<int>& cores);
  std::shared_ptr<Instance> Prepare(const Job& job, int program, const fb::CaseT& test_case,
                                    fb::Placement placement);
  Instance::SharedBuffer Input(const fb::BufferT& buffer, const fb::CaseT& test_case,
                               fb::Placement placement);
  std::span<const float> Reference(const std::string& hash);
  double Call(int program, Instance& instance, int64_t calls);

  DaemonLink& link_;
  std::vector<int> cores_;
  std::unique_ptr<tiletune_pool, void (*)(tiletune_pool*)> pool_{nullptr, tiletune_pool_destroy};
  Residents<const GuardedBuffer> references_;
  Residents<const GuardedBuffer> inputs_;
  Residents<Instance> timed_;
};

}  // namespace tiletune
