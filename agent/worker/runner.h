#pragma once

#include <memory>
#include <span>
#include <vector>

#include "agent/worker/daemon_link.h"
#include "agent/worker/instance.h"
#include "agent/worker/residents.h"
#include "agent/worker/stream.h"

namespace tiletune {

// Carries out jobs: fill, run, check, time.
class Runner {
 public:
  Runner(DaemonLink& link, Backend& backend) : link_(link), backend_(backend) {}

  // Until the daemon has gone.
  void Serve();

 private:
  Report Run(const Job& job);
  Report RunStream(const Job& job);
  // These two fill in the report, and return false once it holds a failure.
  bool Check(const Job& job, const fb::CheckT& check, Report& report);
  bool Judge(int program, const Instance& instance, const fb::CaseT& test_case, Report& report);
  void Time(const Job& job, const fb::TimingT& timing, Report& report);
  void TimeSteps(const Job& job, const fb::TimingT& timing, Report& report);

  std::shared_ptr<Instance> PrepareTimed(const Job& job, int program, const fb::CaseT& test_case);
  void ReleaseUnneeded(const Job& job);
  std::shared_ptr<Instance> Prepare(const Job& job, int program, const fb::CaseT& test_case,
                                    fb::Placement placement);
  SharedBuffer Input(const fb::BufferT& buffer, const fb::CaseT& test_case,
                     fb::Placement placement);
  SharedBuffer Output(const fb::BufferT& buffer, fb::Placement placement);
  std::span<const std::byte> Reference(const std::string& hash);
  double Call(int program, Instance& instance, int64_t calls,
              std::span<const std::string> cold_buffers = {});

  DaemonLink& link_;
  Backend& backend_;
  Residents<WatchedBuffer> references_;
  Residents<WatchedBuffer> operands_;
  Residents<Instance> timed_;
  std::optional<Stream> stream_;
  // That of the buffers that they are timed on.
  uint32_t heat_ = 0;
  // By program of the present job, as Contender has it.
  std::vector<double> checked_seconds_;
};

}  // namespace tiletune
