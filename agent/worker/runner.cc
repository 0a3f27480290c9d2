#include "agent/worker/runner.h"

#include <algorithm>
#include <cstring>

#include "agent/worker/compare.h"
#include "agent/worker/guarded_buffer.h"
#include "agent/worker/last_words.h"
#include "agent/worker/sampling.h"
#include "common/error.h"
#include "proto/encoding.h"

namespace tiletune {
namespace {

constexpr double kLongCallSeconds = 5e-3;

const fb::SourceT& SourceOf(const fb::BufferT& buffer, const fb::CaseT& test_case) {
  const auto source = std::ranges::find(test_case.sources, buffer.name, &fb::SourceT::buffer);
  if (source == test_case.sources.end()) throw JobError("input '{}' has no source", buffer.name);
  return *source;
}

std::string InputKey(const fb::BufferT& buffer, const fb::CaseT& test_case,
                     fb::Placement placement) {
  return fmt::format("{} {} {}", Encode(buffer), static_cast<int>(placement),
                     Encode(SourceOf(buffer, test_case)));
}

std::string InstanceKey(const Program& program, const fb::CaseT& test_case) {
  std::string key = HashOf(program);
  for (const fb::BufferT& buffer : program.buffers) {
    if (buffer.role == fb::Role::Input) key += InputKey(buffer, test_case, fb::Placement::Aligned);
  }
  return key;
}

std::span<const float> AsFloats(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const float*>(bytes.data()), bytes.size() / sizeof(float)};
}

void CopyBlob(std::string_view blob, const std::string& name, WatchedBuffer& buffer) {
  buffer.Write([&](std::span<std::byte> bytes) {
    if (blob.size() != bytes.size()) throw JobError("'{}' and its blob differ in size", name);
    std::memcpy(bytes.data(), blob.data(), blob.size());
  });
}

}  // namespace

void Runner::Serve() {
  while (const std::optional<Job> job = link_.NextJob()) {
    try {
      link_.SendReport(Run(*job));
    } catch (const std::bad_alloc&) {
      link_.SendReport(
          FailedReport({Fault::kDeviceError,
                        job->gpu ? "the worker ran out of memory; use a smaller shape"
                                 : "the worker ran out of memory; raise the agent's --memory-mb"}));
    } catch (const ShaderRefused& error) {
      link_.SendReport(FailedReport({Fault::kCompileError, error.what()}));
    } catch (const Error& error) {
      link_.SendReport(FailedReport({Fault::kDeviceError, error.what()}));
    }
  }
}

Report Runner::Run(const Job& job) {
  Validate(job);
  ReleaseUnneeded(job);
  backend_.Begin(job);
  if (job.stream) return RunStream(job);
  checked_seconds_.assign(job.programs.size(), 0);
  Report report;
  for (const fb::CheckT& check : job.checks) {
    if (!Check(job, check, report)) return report;
  }
  if (!job.timing) return report;
  backend_.BeginTiming();
  job.timing->by_step ? TimeSteps(job, *job.timing, report) : Time(job, *job.timing, report);
  return report;
}

Report Runner::RunStream(const Job& job) {
  const fb::StreamT& request = *job.stream;
  if (request.is_new) {
    const fb::CaseT& test_case = job.cases[0];
    std::set<std::string> fed;
    const auto find_operand = [&](const fb::BufferT& buffer) {
      if (std::ranges::count(test_case.sources, buffer.name, &fb::SourceT::buffer) > 0)
        return Input(buffer, test_case, fb::Placement::Aligned);
      if (buffer.role == fb::Role::Input) fed.insert(buffer.name);
      return backend_.Allocate(buffer, fb::Placement::Aligned);
    };
    const auto instance =
        std::make_shared<Instance>(backend_, job.programs[0], fb::Placement::Aligned, find_operand);
    stream_.emplace(request.id, instance, fed);
  }
  if (!stream_)
    throw JobError("the agent no longer holds the model, so its state is lost; open it again");
  const std::string inputs =
      request.inputs_blob.empty() ? "" : link_.FetchBlob(request.inputs_blob);
  return stream_->Serve(request, inputs, [&](Instance& instance) { Call(0, instance, 1); });
}

bool Runner::Check(const Job& job, const fb::CheckT& check, Report& report) {
  const int program = static_cast<int>(check.program);
  const fb::CaseT& test_case = job.cases[check.case_index];
  const std::shared_ptr<Instance> instance = Prepare(job, program, test_case, check.placement);
  if (check.placement == fb::Placement::Aligned) instance->PoisonOutputs();
  const bool is_poisoned = std::byte{check.fill} == kPoison;
  if (!is_poisoned) instance->Fill(std::byte{check.fill});
  const double seconds = Call(program, *instance, 1);
  // A first dispatch may include the driver's compiling.
  if (!job.gpu) checked_seconds_[program] = seconds;
  if (Executable* const host = instance->loaded().host()) report.symbols = host->sizes().symbols();
  if (check.fetch_output) report.output.clear();
  for (const fb::ExpectationT& expectation : test_case.expectations) {
    if (!check.fetch_output) break;
    const std::span<const std::byte> bytes = instance->Output(expectation.buffer);
    const auto* const first = reinterpret_cast<const uint8_t*>(bytes.data());
    report.output.insert(report.output.end(), first, first + bytes.size());
    if (!check.fetch_all) break;
  }
  if (Judge(program, *instance, test_case, report)) return true;
  if (!is_poisoned && ToFailure(*report.failure).fault == Fault::kWrongResult) {
    report.failure->detail +=
        "; it seems to depend on what an output or a scratch buffer held before the call";
  }
  return false;
}

void Runner::Time(const Job& job, const fb::TimingT& timing, Report& report) {
  const fb::CaseT& test_case = job.cases[timing.case_index];
  std::vector<std::shared_ptr<Instance>> instances;
  std::vector<Contender> contenders;
  // The program that wrote the output last.
  std::optional<int> last;
  for (int i = 0; i < std::ssize(job.programs); ++i) {
    const std::shared_ptr<Instance> instance = PrepareTimed(job, i, test_case);
    instances.push_back(instance);
    const auto run = [=, this, &timing, &last](int64_t calls) {
      if (instance->has_outputs()) last = i;
      return Call(i, *instance, calls, timing.cold_buffers);
    };
    contenders.push_back({run, instance->fastest_seconds(), checked_seconds_[i]});
  }
  // A thread that waits for a GPU leaves its core of its own accord.
  const std::vector<std::vector<double>> samples =
      SampleInTurns(contenders, timing, job.gpu ? nullptr : SecondsOffCore);
  backend_.Confirm();

  // Many calls may show a race, or a reliance on scratch memory, that one call did not.
  if (last && !Judge(*last, *instances[*last], test_case, report)) return;
  for (int i = 0; i < std::ssize(instances); ++i) {
    const bool is_needed =
        !timing.is_brief || (i == 0 && instances[i]->fastest_seconds() < kLongCallSeconds);
    if (is_needed && instances[i]->has_outputs()) {
      instances[i]->PoisonOutputs();
      Call(i, *instances[i], 1);
      if (!Judge(i, *instances[i], test_case, report)) return;
    }
    report.samples.push_back({.seconds = samples[i],
                              .setup_seconds = instances[i]->setup_seconds(),
                              .submit_seconds = instances[i]->submissions()});
  }
}

// The steps run in order, so that each finds the caches as it would in use.
void Runner::TimeSteps(const Job& job, const fb::TimingT& timing, Report& report) {
  const fb::CaseT& test_case = job.cases[timing.case_index];
  const std::shared_ptr<Instance> instance = PrepareTimed(job, 0, test_case);
  std::vector<fb::SamplesT> samples(job.programs[0].steps.size());
  double spent = 0;
  for (uint32_t round = 0; round < timing.rounds; ++round) {
    if (round >= timing.fewest_rounds && spent >= timing.enough_seconds) break;
    link_.Heartbeat();
    const Blame blame(0, *instance);
    // In a loop a step runs many times, and in a branch perhaps never.
    for (fb::SamplesT& of_step : samples) of_step.seconds.push_back(0);
    for (size_t step = 0; step < samples.size();) {
      double& total = samples[step].seconds.back();
      const double seconds = instance->RunStep(step);
      total += seconds;
      spent += seconds;
    }
  }
  backend_.Confirm();
  if (Judge(0, *instance, test_case, report)) report.samples = std::move(samples);
}

std::shared_ptr<Instance> Runner::PrepareTimed(const Job& job, int program,
                                               const fb::CaseT& test_case) {
  return timed_.FindOrMake(InstanceKey(job.programs[program], test_case), [&] {
    std::shared_ptr<Instance> made = Prepare(job, program, test_case, fb::Placement::Aligned);
    const Blame blame(program, *made);
    if (job.gpu) made->Rehearse();
    return made;
  });
}

bool Runner::Judge(int program, const Instance& instance, const fb::CaseT& test_case,
                   Report& report) {
  std::optional<Failure> failure = instance.FindMisconduct();
  for (const fb::ExpectationT& expectation : test_case.expectations) {
    if (failure || expectation.values_blob.empty()) continue;
    link_.Heartbeat();
    const Comparison comparison =
        Compare(instance.Output(expectation.buffer), Reference(expectation.values_blob),
                AsFloats(Reference(expectation.tolerances_blob)), expectation);
    report.max_error = std::max(report.max_error, comparison.max_error);
    if (comparison.complaint) {
      failure = {Fault::kWrongResult,
                 fmt::format("{} (on {})", *comparison.complaint, test_case.name)};
    }
  }
  if (!failure) return true;
  report = FailedReport(*failure, program);
  report.failure->status = instance.status();
  return false;
}

// Done before anything is allocated, so that the worker never holds two workloads.
void Runner::ReleaseUnneeded(const Job& job) {
  if (stream_ && (!job.stream || job.stream->is_new || job.stream->id != stream_->id()))
    stream_.reset();
  std::set<std::string> operands;
  std::set<std::string> instances;
  const auto need = [&](const Program& program, const fb::CaseT& test_case, fb::Placement place) {
    for (const fb::BufferT& buffer : program.buffers) {
      if (buffer.role == fb::Role::Input) operands.insert(InputKey(buffer, test_case, place));
    }
  };
  for (const fb::CheckT& check : job.checks) {
    need(job.programs[check.program], job.cases[check.case_index], check.placement);
  }
  if (job.timing && std::exchange(heat_, job.timing->heat) == job.timing->heat) {
    const fb::CaseT& test_case = job.cases[job.timing->case_index];
    for (const Program& program : job.programs) {
      need(program, test_case, fb::Placement::Aligned);
      instances.insert(InstanceKey(program, test_case));
      for (const fb::BufferT& buffer : program.buffers) operands.insert(Encode(buffer));
    }
  }
  timed_.KeepOnly(instances);
  operands_.KeepOnly(operands);
  references_.KeepOnly(BlobsOf(job));
}

std::shared_ptr<Instance> Runner::Prepare(const Job& job, int program, const fb::CaseT& test_case,
                                          fb::Placement placement) {
  auto instance = std::make_shared<Instance>(
      backend_, job.programs[program], placement, [&](const fb::BufferT& buffer) {
        return buffer.role == fb::Role::Input ? Input(buffer, test_case, placement)
                                              : Output(buffer, placement);
      });
  link_.Heartbeat();
  const Blame blame(program, *instance);
  instance->Setup();
  return instance;
}

SharedBuffer Runner::Input(const fb::BufferT& buffer, const fb::CaseT& test_case,
                           fb::Placement placement) {
  return operands_.FindOrMake(InputKey(buffer, test_case, placement), [&] {
    link_.Heartbeat();
    const fb::SourceT& source = SourceOf(buffer, test_case);
    SharedBuffer input = backend_.Allocate(buffer, placement);
    if (source.blob.empty()) {
      input->Write([&](std::span<std::byte> bytes) {
        Fill(bytes, FromWire(source.element), PatternOf(source));
      });
    } else {
      CopyBlob(link_.FetchBlob(source.blob), buffer.name, *input);
    }
    input->MakeReadOnly();
    return input;
  });
}

// Where a buffer happens to lie in the caches can be worth a third of a kernel's time, so those
// that are timed together write to the same one.
SharedBuffer Runner::Output(const fb::BufferT& buffer, fb::Placement placement) {
  const auto allocate = [&] { return backend_.Allocate(buffer, placement); };
  return placement == fb::Placement::Aligned ? operands_.FindOrMake(Encode(buffer), allocate)
                                             : allocate();
}

std::span<const std::byte> Runner::Reference(const std::string& hash) {
  if (hash.empty()) return {};
  const auto fetch = [&] {
    const std::string blob = link_.FetchBlob(hash);
    const fb::BufferT declared{.name = "reference", .bytes = blob.size()};
    auto reference = std::make_shared<GuardedBuffer>(declared, fb::Placement::Aligned);
    CopyBlob(blob, declared.name, *reference);
    reference->MakeReadOnly();
    return reference;
  };
  return references_.FindOrMake(hash, fetch)->Read();
}

double Runner::Call(int program, Instance& instance, int64_t calls,
                    std::span<const std::string> cold_buffers) {
  link_.Heartbeat();
  const Blame blame(program, instance);
  return instance.Run(calls, cold_buffers);
}

}  // namespace tiletune
