#include "tuner/api/model/model_bench.h"

#include "proto/size_table.h"

#include <algorithm>
#include <cmath>

#include "common/error.h"
#include "common/hash.h"
#include "kernels/program/build.h"
#include "tuner/measure/probing.h"
#include "tuner/measure/room.h"
#include "tuner/model/backend/at_sizes.h"
#include "tuner/model/graph/interpreter.h"

namespace tiletune::model {
namespace {

// A call may last as long as a slow or emulated core would need.
constexpr double kGraceSeconds = kLoopSeconds;
// For a driver to compile one.
constexpr double kShaderSeconds = 10;
constexpr double kSlowestFlops = 1e7;
constexpr double kSlowestBytes = 1e6;

constexpr double kSampleSeconds = 0.25e-3;
constexpr uint32_t kMinRounds = 3;
constexpr uint32_t kMaxRounds = 10000;

// A GPU's first rounds go to finding its pace, and a report must fit in one message.
constexpr uint32_t kMinStepRounds = 9;
constexpr size_t kMaxStepSamples = 500000;

constexpr double kProbeSeconds = 0.1;
constexpr double kProbeSampleSeconds = 2e-3;

}  // namespace

ModelBench::ModelBench(Agent& agent, ModelDevices devices, const PackagedModel& package,
                       const Tensors& inputs)
    : agent_(agent),
      package_(package),
      sized_(ForInputs(package, inputs)),
      devices_(std::move(devices)) {
  CheckRoomForModel(agent, package.program);
  const std::vector<fb::BufferT>& buffers = sized_.program.buffers;
  for (const fb::PortT& port : package.model.inputs) {
    if (port.buffer < 0 || !inputs.contains(port.name)) continue;
    std::string bytes = inputs.at(port.name).bytes;
    if (bytes.empty()) bytes.resize(buffers[port.buffer].bytes);
    sources_.push_back({.buffer = buffers[port.buffer].name, .blob = AddBlob(bytes)});
  }
  for (const fb::StoredT& stored : package.model.constants) {
    const std::string_view bytes = package.BytesOf(stored);
    sources_.push_back({.buffer = buffers[stored.buffer].name,
                        .blob = weights_.try_emplace(Hash(bytes), bytes).first->first});
  }
}

std::string ModelBench::AddBlob(std::string_view bytes) {
  return blobs_.try_emplace(Hash(bytes), bytes).first->first;
}

// Its case expects each output, with any values.
Job ModelBench::NewJob(const PackagedModel& build) const {
  Job job;
  Program& program = job.programs.emplace_back(build.program);
  for (const fb::StoredT& stored : build.model.constants)
    program.buffers[stored.buffer].role = fb::Role::Input;
  fb::CaseT& test_case =
      job.cases.emplace_back(fb::CaseT{.name = "a repeat of the first run", .sources = sources_});
  for (const fb::PortT& port : build.model.outputs) {
    if (port.buffer < 0) continue;
    const fb::BufferT& buffer = program.buffers[port.buffer];
    test_case.expectations.push_back({.buffer = buffer.name,
                                      .shape = {static_cast<int64_t>(buffer.bytes)},
                                      .element = fb::Element::U8});
  }
  Address(job, IsMixed(program));
  if (job.gpu)
    job.call_limit_seconds += kShaderSeconds * static_cast<double>(program.kernels.size());
  SizeTable largest(program);
  for (size_t i = 0; i < program.symbols.size(); ++i) largest.Set(i, program.symbols[i].high);
  for (const fb::LayerT& layer : build.model.layers)
    job.call_limit_seconds +=
        layer.repeats *
        (layer.flops * (layer.sizes.empty() ? 1 : static_cast<double>(largest[layer.sizes[2]])) /
             kSlowestFlops +
         static_cast<double>(layer.bytes) / kSlowestBytes);
  return job;
}

void ModelBench::Address(Job& job, bool to_gpu) const {
  job.call_limit_seconds = kGraceSeconds;
  job.cores = (to_gpu ? *devices_.gpu : devices_.cpu).cores;
  if (!to_gpu) return;
  job.gpu = std::make_unique<fb::GpuChoiceT>(ChoiceOf(*devices_.gpu->gpu));
  job.gpu->cpu_threads = devices_.cpu.target.threads;
}

OrFailure<Report> ModelBench::Interpret(Report report) const {
  if (!report.failure) return report;
  if (report.failure->status == kRefusedRun) throw InputError("{}", report.failure->detail);
  if (report.failure->status != 0)
    throw InputError("{}; check the model's inputs",
                     DescribeStatus(package_, report.failure->status));
  Failure failure = ToFailure(*report.failure);
  if (failure.fault == Fault::kTimeout && HasJumps(package_.program))
    failure.detail += "; a Loop of the model may never end for these inputs";
  return failure;
}

OrFailure<Tensors> ModelBench::Run() {
  Job job = NewJob(sized_);
  job.checks = {{.placement = fb::Placement::GuardAfter, .fetch_output = true, .fetch_all = true}};
  if (job.cases[0].expectations.empty()) job.cases[0].expectations = {{}};
  job.checks[0].fetch_output = !job.cases[0].expectations[0].buffer.empty();
  const OrFailure<Report> report = Submit(job);
  if (const auto* failure = std::get_if<Failure>(&report)) return *failure;
  sized_ = AsItRan(std::move(sized_), std::get<Report>(report).symbols);
  std::string_view rest = BytesOf(std::get<Report>(report).output);
  Tensors outputs;
  output_blobs_.clear();
  for (const fb::PortT& port : sized_.model.outputs) {
    const size_t room = port.buffer < 0 ? 0 : sized_.program.buffers[port.buffer].bytes;
    if (rest.size() < room) return Failure{Fault::kDeviceError, "the agent left out an output"};
    outputs[port.name] = {ElementOf(port), port.shape, std::string(rest.substr(0, BytesIn(port)))};
    if (room > 0) output_blobs_.push_back(AddBlob(rest.substr(0, room)));
    rest.remove_prefix(room);
  }
  return outputs;
}

OrFailure<std::vector<fb::SamplesT>> ModelBench::Sample(const fb::TimingT& timing) {
  Job job = NewJob(sized_);
  const size_t count = timing.by_step ? sized_.program.steps.size() : 1;
  if (job.cases[0].expectations.empty()) return std::vector<fb::SamplesT>(count, {.seconds = {0}});
  for (size_t i = 0; i < output_blobs_.size(); ++i)
    job.cases[0].expectations[i].values_blob = output_blobs_[i];
  job.timing = std::make_unique<fb::TimingT>(timing);
  const OrFailure<Report> report = Submit(job);
  if (const auto* failure = std::get_if<Failure>(&report)) return *failure;
  const std::vector<fb::SamplesT>& samples = std::get<Report>(report).samples;
  // A short step may end within one tick.
  const auto is_sound = [&](double s) {
    return std::isfinite(s) && (timing.by_step ? s >= 0 : s > 0);
  };
  const auto are_sound = [&](const fb::SamplesT& s) {
    return !s.seconds.empty() && std::ranges::all_of(s.seconds, is_sound);
  };
  if (samples.size() != count || !std::ranges::all_of(samples, are_sound))
    return Failure{Fault::kDeviceError, "the device's clock gave no usable times"};
  return samples;
}

OrFailure<fb::SamplesT> ModelBench::Time(double seconds) {
  const auto samples = Sample({.rounds = kMaxRounds,
                               .sample_seconds = kSampleSeconds,
                               .enough_seconds = seconds,
                               .fewest_rounds = kMinRounds,
                               .is_brief = true});
  if (const auto* failure = std::get_if<Failure>(&samples)) return *failure;
  return std::get<0>(samples).front();
}

OrFailure<std::vector<fb::SamplesT>> ModelBench::TimeSteps(double seconds) {
  const auto rounds = std::clamp<size_t>(kMaxStepSamples / (sized_.program.steps.size() + 1),
                                         kMinStepRounds, kMaxRounds);
  return Sample({.rounds = static_cast<uint32_t>(rounds),
                 .enough_seconds = seconds,
                 .fewest_rounds = kMinStepRounds,
                 .by_step = true});
}

Limits ModelBench::ReadLimits(bool of_gpu, const DType& dtype) {
  const Target& target = (of_gpu ? *devices_.gpu : devices_.cpu).target;
  const std::vector<Probe> probes = ProbesFor(target, /*with_bandwidth=*/dtype == DType());
  Job job;
  for (const Probe probe : probes) job.programs.push_back(BuildProbe(probe, target, dtype));
  job.cases = {{.expectations = {{}}}};
  job.timing = std::make_unique<fb::TimingT>(fb::TimingT{.rounds = kMaxRounds,
                                                         .sample_seconds = kProbeSampleSeconds,
                                                         .enough_seconds = kProbeSeconds,
                                                         .fewest_rounds = kMinStepRounds,
                                                         .cold_buffers = {kColdBuffer}});
  Address(job, of_gpu);
  const Report report = agent_.Run(job, {});
  std::vector<double> fastest;
  for (const fb::SamplesT& samples : report.samples)
    fastest.push_back(samples.seconds.empty() ? 0 : std::ranges::min(samples.seconds));
  return LimitsFrom(probes, fastest, target, dtype);
}

// Each of them writes to an output of its own, where the later steps then read it.
OrFailure<std::vector<std::string>> ModelBench::RunLayers(std::span<const size_t> steps) {
  Job job = NewJob(sized_);
  Program& program = job.programs[0];
  program.steps.resize(steps.back() + 1);
  job.cases[0].expectations.clear();
  // Where each was, and its buffer now. A later step may bind a part of one.
  std::vector<std::pair<fb::Binding, uint32_t>> moved;
  for (size_t i = 0; i < program.steps.size(); ++i) {
    const fb::LayerT& layer = sized_.model.layers.at(i);
    for (uint32_t b = 0; b < program.steps[i].bindings.size(); ++b) {
      fb::Binding& binding = program.steps[i].bindings[b];
      const auto meets = [&](uint64_t bytes, const std::pair<fb::Binding, uint32_t>& move) {
        const auto& [from, to] = move;
        return from.buffer() == binding.buffer() && from.offset() < binding.offset() + bytes &&
               binding.offset() < from.offset() + program.buffers[to].bytes;
      };
      if (b == layer.result)
        std::erase_if(moved, std::bind_front(meets, std::max<uint64_t>(layer.bytes, 1)));
      if (std::ranges::count(layer.scratch, b) > 0) std::erase_if(moved, std::bind_front(meets, 1));
      if (b == layer.result && std::ranges::binary_search(steps, i)) {
        moved.emplace_back(binding, program.buffers.size());
        program.buffers.push_back({.name = fmt::format("layer{}", i),
                                   .role = fb::Role::Output,
                                   .bytes = std::max<uint64_t>(layer.bytes, 1),
                                   .alignment = 64,
                                   .on_gpu = program.buffers[binding.buffer()].on_gpu});
        job.cases[0].expectations.push_back({.buffer = program.buffers.back().name});
      }
      if (const auto move = std::ranges::find_if(moved, std::bind_front(meets, 1));
          move != moved.end())
        binding = {move->second, binding.offset() - move->first.offset()};
    }
  }
  FitSpans(program);
  job.checks = {{.placement = fb::Placement::Aligned, .fetch_output = true, .fetch_all = true}};
  const OrFailure<Report> report = Submit(job);
  if (const auto* failure = std::get_if<Failure>(&report)) return *failure;

  std::string_view rest = BytesOf(std::get<Report>(report).output);
  std::vector<std::string> results;
  for (const size_t step : steps) {
    const size_t bytes = sized_.model.layers[step].bytes;
    if (rest.size() < bytes)
      return Failure{Fault::kDeviceError, "the agent left out a layer's result"};
    results.emplace_back(rest.substr(0, bytes));
    rest.remove_prefix(std::min(std::max<size_t>(bytes, 1), rest.size()));
  }
  return results;
}

}  // namespace tiletune::model
