#include "tuner/fleet/device.h"

#include <algorithm>
#include <cctype>

#include "common/arm_cores.h"
#include "common/core_list.h"
#include "common/error.h"
#include "common/hash.h"
#include "common/text.h"
#include "tuner/fleet/cpu_files.h"

namespace tiletune {
namespace {

struct Selection {
  std::string selector;
  // In the order in which threads take them.
  std::vector<int> cores;
  bool uses_every_core = false;
};

const Cluster* ClusterOf(const Processor& processor, int core) {
  for (const Cluster& cluster : processor.clusters) {
    if (std::ranges::count(cluster.cpus, core) > 0) return &cluster;
  }
  return nullptr;
}

std::string SelectorOf(const Processor& processor, const Cluster& cluster) {
  return processor.has_one_cluster() ? "cpu" : "cpu:" + cluster.name;
}

std::string ListChoices(const Processor& processor) {
  std::vector<std::string> choices;
  for (const Cluster& cluster : processor.clusters) {
    choices.push_back(fmt::format("cpu:{} (cores {}, {})", cluster.name,
                                  SpellCoreList(cluster.cpus), cluster.core));
  }
  return fmt::format("{}, cpu:all or cpu:cores={}, or vulkan for a GPU", Join(choices, ", "),
                     SpellCoreList(processor.clusters[0].cpus));
}

Selection Select(const Processor& processor, const std::string& selector) {
  std::vector<int> all;
  for (const Cluster& cluster : processor.clusters) {
    const bool is_only = processor.has_one_cluster() && selector == "cpu:little";
    if (selector == "cpu" || selector == "cpu:" + cluster.name || is_only) {
      return {SelectorOf(processor, cluster), cluster.cpus};
    }
    all.insert(all.end(), cluster.cpus.begin(), cluster.cpus.end());
  }
  if (selector == "cpu:all") return {selector, all, true};

  const std::string prefix = "cpu:cores=";
  auto named =
      selector.starts_with(prefix) ? ParseCoreList(selector.substr(prefix.size())) : std::nullopt;
  if (named && std::ranges::all_of(*named, [&](int core) { return ClusterOf(processor, core); })) {
    return {prefix + SpellCoreList(*named), *named, true};
  }
  for (const Cluster& cluster : processor.idle_clusters) {
    if (selector == "cpu:" + cluster.name) named = cluster.cpus;
  }
  const std::string why = named ? ExplainUnusable(processor, *named) : "";
  throw InputError("there is no device '{}' here{}; use {}", selector,
                   why.empty() ? "" : ", as " + why, ListChoices(processor));
}

// Fast cores first, whole cores before their second threads, and core 0, which takes most
// interrupts, last among its equals.
std::vector<int> TakeCores(const Processor& processor, Selection selection, int threads) {
  if (threads < 1 || threads > std::ssize(selection.cores)) {
    throw InputError("{} has {}, so use --threads {} or fewer, or name more cores with --device",
                     selection.selector, Count(std::ssize(selection.cores), "core"),
                     selection.cores.size());
  }
  std::ranges::sort(selection.cores, {}, [&](int core) {
    return std::tuple(processor.second_threads.contains(core), ClusterOf(processor, core), -core);
  });
  selection.cores.resize(threads);
  return selection.cores;
}

// Of the extensions that are had, a limit leaves those that it names. Any processor with AVX2 has
// F16C too.
Isa ExtendWithin(const Isa& level, const std::optional<Isa>& limit,
                 const std::function<bool(std::string_view)>& is_had) {
  return Extend(level, [&](std::string_view feature) {
    return is_had(feature) && (!limit || feature == "f16c" || limit->Has(feature));
  });
}

Isa ChooseIsa(const DeviceFacts& facts, const Processor& processor, const std::string& limit) {
  const std::vector<Isa> supported = SupportedIsas(facts);
  if (supported.empty()) {
    throw InputError("there is no code generator for this {} device; use x86-64, aarch64 or ARMv7",
                     facts.arch);
  }
  const auto most = limit.empty() ? std::nullopt : std::optional(FindIsa(limit, facts.arch));
  if (most && most->arch != facts.arch) {
    throw InputError("--isa {} is for {}, but the device is {}; use --isa {}", most->name,
                     most->arch, facts.arch, supported.back().name);
  }
  const auto found = std::ranges::find(supported, most ? most->Level().name : "", &Isa::name);
  return ExtendWithin(
      found == supported.end() ? supported.back() : *found, most,
      [&](std::string_view f) { return processor.features.contains(std::string(f)); });
}

std::vector<int> Speeds(const Processor& processor, const std::vector<int>& cores) {
  const Cluster* const fastest = ClusterOf(processor, cores.front());
  std::vector<int> speeds;
  for (const int core : cores) {
    const double share = ClusterOf(processor, core)->speed / fastest->speed;
    speeds.push_back(static_cast<int>(std::clamp(100 * share, 1.0, 100.0)));
  }
  // The favoured cores of a PC differ by a few percent.
  return std::ranges::min(speeds) > 90 ? std::vector<int>() : speeds;
}

std::string Fingerprint(const DeviceFacts& facts, const Processor& processor,
                        const std::vector<int>& cores) {
  // Only the level: other features come and go with the system's version.
  std::string text = fmt::format("{};{}", facts.arch, SupportedIsas(facts).back().features);
  const Cluster* previous = nullptr;
  for (size_t i = 0; i < cores.size(); ++i) {
    const Cluster* cluster = ClusterOf(processor, cores[i]);
    if (std::exchange(previous, cluster) == cluster) continue;
    text += fmt::format(";{}:{},{},{},{}", i, LastingCoreName(cluster->core), cluster->max_khz,
                        cluster->l1_bytes, cluster->l2_bytes_per_core);
  }
  return Hash(text).substr(0, 16);
}

int GpuIndex(const DeviceFacts& facts, const std::string& selector) {
  if (facts.gpus.empty()) {
    throw InputError("{} has no GPU: {}", LabelOf(facts),
                     facts.no_gpu_reason.empty() ? "none is on record" : facts.no_gpu_reason);
  }
  std::vector<std::string> choices;
  for (int i = 0; i < std::ssize(facts.gpus); ++i) {
    if (selector == "vulkan" || selector == fmt::format("vulkan:{}", i)) return i;
    choices.push_back(fmt::format("vulkan:{} ({})", i, DescribeGpu(facts, i).name));
  }
  throw InputError("there is no device '{}' here; use {}", selector, Join(choices, " or "));
}

Device SelectGpu(const DeviceFacts& facts, const Processor& processor,
                 const DeviceRequest& request) {
  const GpuInfo gpu = DescribeGpu(facts, GpuIndex(facts, ParseDeviceName(request.device).selector));
  if (request.threads.value_or(1) != 1) throw InputError("--threads is for a CPU; leave it out");
  const auto limit = request.isa.empty() ? std::nullopt : std::optional(FindIsa(request.isa));
  if (limit && limit->Level().name != kVulkanIsa) {
    throw InputError("--isa {} is for a CPU; leave it out", request.isa);
  }
  const auto is_had = [&](std::string_view feature) {
    const auto fact = facts.gpus[gpu.index].find(std::string(feature));
    return fact != facts.gpus[gpu.index].end() && fact->second == "true";
  };
  Device device{
      .name = LabelOf(facts) + "/" + GpuSelector(facts, gpu.index),
      .target = {.isa = ExtendWithin(FindIsa(kVulkanIsa), limit, is_had), .gpu = gpu.limits},
      .facts = facts,
      .gpu = gpu};
  std::string identity = gpu.identity;
  if (gpu.limits.kind == GpuKind::kSoftware) {
    device.cores = Select(processor, "cpu:all").cores;
    identity +=
        fmt::format(";{};{}", LastingCoreName(processor.clusters[0].core), device.cores.size());
  }
  device.fingerprint = Hash(identity).substr(0, 16);
  return device;
}

// Whatever the label and the fingerprint that are asked for.
Device SelectAnyhow(const DeviceFacts& facts, const DeviceRequest& request) {
  const Processor processor = DescribeProcessor(facts);
  if (request.WantsGpu()) return SelectGpu(facts, processor, request);
  const Selection selection = Select(processor, ParseDeviceName(request.device).selector);
  const int threads = request.threads.value_or(
      selection.uses_every_core ? static_cast<int>(selection.cores.size()) : 1);

  Device device{.name = LabelOf(facts) + "/" + selection.selector,
                .cores = TakeCores(processor, selection, threads),
                .target = {.isa = ChooseIsa(facts, processor, request.isa), .threads = threads},
                .facts = facts};
  device.fingerprint = Fingerprint(facts, processor, device.cores);
  device.target.speeds = Speeds(processor, device.cores);
  const Cluster& fastest = *ClusterOf(processor, device.cores.front());
  if (fastest.l1_bytes > 0) device.target.l1_bytes = fastest.l1_bytes;
  if (fastest.l2_bytes_per_core > 0) device.target.l2_bytes = fastest.l2_bytes_per_core;
  if (facts.arch == "aarch64" && IsInOrderCore(fastest.core))
    device.target.pipeline = IsEarlyCore(fastest.core) ? Pipeline::kA53 : Pipeline::kA55;
  if (facts.sme_vector_bytes > 0) device.target.sme_vector_bytes = facts.sme_vector_bytes;
  return device;
}

// A machine with no other name goes by its core's, which a log may have as a number.
bool HasLabel(const DeviceFacts& facts, const std::string& label) {
  const auto plain = [](const std::string& name) { return LastingCoreName(Lowercase(name)); };
  return label.empty() || plain(label) == plain(LabelOf(facts));
}

}  // namespace

bool DeviceRequest::WantsGpu() const {
  return ParseDeviceName(device).selector.starts_with("vulkan");
}

std::string Device::FullName() const {
  return ParseDeviceName(name).fingerprint.empty() ? name + "@" + fingerprint.substr(0, 6) : name;
}

bool Device::IsLike(const Device& other) const {
  return fingerprint == other.fingerprint && target.threads == other.target.threads &&
         target.isa.name == other.target.isa.name;
}

DeviceName ParseDeviceName(std::string_view name) {
  const size_t slash = name.rfind('/');
  const std::vector<std::string> parts = Split(Normalize(name.substr(slash + 1)), '@');
  return {slash == std::string_view::npos ? "" : std::string(Trim(name.substr(0, slash))),
          parts[0].empty() ? "cpu" : parts[0], parts.size() > 1 ? parts.back() : ""};
}

std::string Slug(const std::string& model) {
  std::string text = Lowercase(model.substr(0, model.find('@')));
  for (const std::string_view mark : {"(r)", "(tm)"}) {
    for (size_t at = 0; (at = text.find(mark)) != std::string::npos;) text.erase(at, mark.size());
  }
  for (char& c : text) c = std::isalnum(static_cast<unsigned char>(c)) != 0 ? c : '-';
  std::vector<std::string> words = Split(text, '-');
  std::erase(words, "");
  return words.empty() ? "device" : Join(words, "-");
}

std::string LabelOf(const DeviceFacts& facts) {
  const std::string_view label = Trim(facts.label);
  return label.empty() ? Slug(DescribeProcessor(facts).model) : std::string(label);
}

std::vector<std::string> Selectors(const DeviceFacts& facts) {
  const Processor processor = DescribeProcessor(facts);
  std::vector<std::string> selectors;
  for (const Cluster& cluster : processor.clusters) {
    selectors.push_back(SelectorOf(processor, cluster));
  }
  return selectors;
}

Cluster FastestCluster(const Device& device) {
  const Processor processor = DescribeProcessor(device.facts);
  const Cluster* const cluster = ClusterOf(processor, device.cores.front());
  Require(cluster != nullptr, "a device's core is in no cluster");
  return *cluster;
}

std::vector<uint32_t> CoreIdsOf(const Device& device) {
  if (device.target.isa.arch == "armv7") return {};
  return CoreIds(FastestCluster(device).core);
}

bool HasLittleCores(const Device& device) { return IsInOrderCore(FastestCluster(device).core); }

std::vector<Isa> SupportedIsas(const DeviceFacts& facts) {
  const std::set<std::string> features = DescribeProcessor(facts).features;
  const auto has = [&](const std::string& feature) { return features.contains(feature); };
  std::vector<Isa> supported;
  for (const Isa& isa : KnownLevels()) {
    if (isa.arch == facts.arch && std::ranges::all_of(isa.Features(), has)) {
      supported.push_back(isa);
    }
  }
  return supported;
}

Device SelectDevice(const DeviceFacts& facts, const DeviceRequest& request) {
  const DeviceName wanted = ParseDeviceName(request.device);
  if (!HasLabel(facts, wanted.label)) {
    throw InputError("this machine is '{}', not '{}'; reach the other with --agent or --snapshot",
                     LabelOf(facts), wanted.label);
  }
  Device device = SelectAnyhow(facts, request);
  if (!device.fingerprint.starts_with(wanted.fingerprint)) {
    throw InputError("this device is {}, not {}; reach the other with --agent or --snapshot",
                     device.FullName(), request.device);
  }
  if (!wanted.fingerprint.empty()) device.name = device.FullName();
  return device;
}

bool IsMeant(const DeviceFacts& facts, const DeviceRequest& request) {
  const DeviceName wanted = ParseDeviceName(request.device);
  return HasLabel(facts, wanted.label) &&
         (wanted.fingerprint.empty() ||
          SelectAnyhow(facts, request).fingerprint.starts_with(wanted.fingerprint));
}

}  // namespace tiletune
