#include "tuner/model/model_bench.h"

#include <algorithm>
#include <cmath>

#include "common/error.h"
#include "common/hash.h"
#include "common/text.h"
#include "proto/wire.h"
#include "tuner/fleet/processor.h"

namespace tiletune::model {
namespace {

// A call may last as long as a slow or emulated core would need.
constexpr double kGraceSeconds = 30;
constexpr double kSlowestFlops = 1e7;
constexpr double kSlowestBytes = 1e6;

constexpr double kSampleSeconds = 0.25e-3;
constexpr uint32_t kFewestRounds = 3;
constexpr uint32_t kMostRounds = 10000;

void CheckProcessor(const Device& device, const PackagedModel& package) {
  const std::set<std::string> features = DescribeProcessor(device.facts).features;
  const auto refuse = [&](const std::string& reason) {
    throw InputError("the model was compiled for {}, and {} {}; compile it for that device",
                     package.model.device, device.name, reason);
  };
  if (package.program.arch != device.facts.arch)
    refuse(fmt::format("is {} and not {}", device.facts.arch, package.program.arch));
  for (const std::string& feature : package.program.features) {
    if (!features.contains(feature)) refuse("lacks " + feature);
  }
}

void CheckRoom(const Agent& agent, const Program& program) {
  uint64_t blobs = 0;
  uint64_t scratch = 0;
  for (const fb::BufferT& buffer : program.buffers)
    (buffer.role == fb::Role::Scratch ? scratch : blobs) += buffer.bytes;
  const auto need = [](uint64_t needed, uint64_t available, std::string_view what) {
    if (needed <= available) return;
    throw InputError("the model needs {} of {}, which has {}",
                     FormatBytes(static_cast<double>(needed)), what,
                     FormatBytes(static_cast<double>(available)));
  };
  need(blobs, agent.blob_cache_bytes(), "the agent's cache (raise --cache-mb)");
  need(blobs + scratch, agent.worker_memory_bytes(), "memory in the device's worker");
}

}  // namespace

ModelBench::ModelBench(Agent& agent, const Device& device, const PackagedModel& package,
                       const Tensors& inputs)
    : agent_(agent), package_(package), cores_(device.cores) {
  if (agent.protocol_version() < kFirstModelProtocolVersion)
    throw JobError("the agent on {} is too old for models; upgrade it", device.name);
  CheckProcessor(device, package);
  CheckRoom(agent, package.program);
  const std::vector<fb::BufferT>& buffers = package.program.buffers;
  for (const fb::PortT& port : package.model.inputs) {
    if (port.buffer >= 0)
      sources_.push_back(
          {.buffer = buffers[port.buffer].name, .blob = AddBlob(inputs.at(port.name).bytes)});
  }
  for (const fb::StoredT& stored : package.model.constants) {
    const fb::BufferT& buffer = buffers[stored.buffer];
    sources_.push_back({.buffer = buffer.name,
                        .blob = AddBlob(package.constants.substr(stored.offset, buffer.bytes))});
  }
}

std::string ModelBench::AddBlob(std::string_view bytes) {
  return blobs_.try_emplace(Hash(bytes), bytes).first->first;
}

// Its case expects each output, with any values.
Job ModelBench::NewJob() const {
  Job job;
  Program& program = job.programs.emplace_back(package_.program);
  for (const fb::StoredT& stored : package_.model.constants)
    program.buffers[stored.buffer].role = fb::Role::Input;
  fb::CaseT& test_case =
      job.cases.emplace_back(fb::CaseT{.name = "a repeat of the first run", .sources = sources_});
  for (const fb::PortT& port : package_.model.outputs) {
    if (port.buffer < 0) continue;
    const fb::BufferT& buffer = program.buffers[port.buffer];
    test_case.expectations.push_back({.buffer = buffer.name,
                                      .shape = {static_cast<int64_t>(buffer.bytes)},
                                      .element = fb::Element::U8});
  }
  job.cores = cores_;
  job.call_limit_seconds = kGraceSeconds;
  for (const fb::LayerT& layer : package_.model.layers)
    job.call_limit_seconds +=
        layer.flops / kSlowestFlops + static_cast<double>(layer.bytes) / kSlowestBytes;
  return job;
}

OrFailure<Report> ModelBench::Submit(const Job& job) {
  Report report = agent_.Run(job, blobs_);
  if (!report.failure) return report;
  if (report.failure->status != 0)
    throw InputError("{}; check the model's inputs",
                     DescribeStatus(package_.model, report.failure->status));
  return ToFailure(*report.failure);
}

OrFailure<Tensors> ModelBench::Run() {
  Job job = NewJob();
  job.checks = {{.placement = fb::Placement::GuardAfter, .fetch_output = true, .fetch_all = true}};
  const OrFailure<Report> report = job.cases[0].expectations.empty() ? Report() : Submit(job);
  if (const auto* failure = std::get_if<Failure>(&report)) return *failure;
  std::string_view rest = BytesOf(std::get<Report>(report).output);
  Tensors outputs;
  for (const fb::PortT& port : package_.model.outputs) {
    if (rest.size() < BytesIn(port))
      return Failure{Fault::kDeviceError, "the agent left out an output"};
    outputs[port.name] = {ElementOf(port), port.shape, std::string(rest.substr(0, BytesIn(port)))};
    rest.remove_prefix(BytesIn(port));
  }
  return outputs;
}

OrFailure<std::vector<double>> ModelBench::Time(const Tensors& outputs, double seconds) {
  Job job = NewJob();
  if (job.cases[0].expectations.empty()) return std::vector<double>{0};
  for (size_t i = 0; const fb::PortT& port : package_.model.outputs) {
    if (port.buffer >= 0)
      job.cases[0].expectations[i++].values_blob = AddBlob(outputs.at(port.name).bytes);
  }
  job.timing = std::make_unique<fb::TimingT>(fb::TimingT{.rounds = kMostRounds,
                                                         .sample_seconds = kSampleSeconds,
                                                         .enough_seconds = seconds,
                                                         .fewest_rounds = kFewestRounds,
                                                         .is_brief = true});
  const OrFailure<Report> report = Submit(job);
  if (const auto* failure = std::get_if<Failure>(&report)) return *failure;
  const std::vector<fb::SamplesT>& samples = std::get<Report>(report).samples;
  const auto is_sound = [](double s) { return s > 0 && std::isfinite(s); };
  if (samples.size() != 1 || samples[0].seconds.empty() ||
      !std::ranges::all_of(samples[0].seconds, is_sound))
    return Failure{Fault::kDeviceError, "the device's clock gave no usable times"};
  return samples[0].seconds;
}

OrFailure<std::string> ModelBench::RunUpTo(size_t step) {
  const fb::LayerT& layer = package_.model.layers.at(step);
  Job job = NewJob();
  Program& program = job.programs[0];
  program.steps.resize(step + 1);
  program.steps.back().bindings[layer.result] = {static_cast<uint32_t>(program.buffers.size()), 0};
  program.buffers.push_back(
      {.name = "layer", .role = fb::Role::Output, .bytes = layer.bytes, .alignment = 64});
  job.cases[0].expectations = {{.buffer = "layer"}};
  job.checks = {{.placement = fb::Placement::Aligned, .fetch_output = true}};
  const OrFailure<Report> report = Submit(job);
  if (const auto* failure = std::get_if<Failure>(&report)) return *failure;
  return std::string(BytesOf(std::get<Report>(report).output));
}

}  // namespace tiletune::model
