#include "tuner/fleet/facts.h"

#include <algorithm>
#include <functional>
#include <nlohmann/json.hpp>

#include "common/error.h"
#include "common/json.h"
#include "common/text.h"
#include "common/text_file.h"

namespace tiletune {

using nlohmann::json;

namespace {

// Reports from other tools have numbers and lists where an agent has text.
std::string AsText(const json& value) {
  if (value.is_string()) return value;
  if (!value.is_array()) return value.is_null() ? "" : value.dump();
  std::vector<std::string> items;
  for (const json& item : value) items.push_back(item.dump());
  return Join(items, ",");
}

// In a number, a list or a list of pairs: a number is a range of itself alone.
bool HoldsReal(const json& value) {
  return std::any_of(value.begin(), value.end(), [](const json& item) {
    return std::any_of(item.begin(), item.end(), std::mem_fn(&json::is_number_float));
  });
}

}  // namespace

std::string DeviceFacts::File(const std::string& path) const {
  const auto found = files.find(path);
  if (found == files.end()) return "";
  // The device tree's strings end in a NUL.
  return std::string(Trim(found->second.substr(0, found->second.find('\0'))));
}

bool EraseSerial(DeviceFacts& facts) {
  const auto info = facts.files.find("/proc/cpuinfo");
  if (info == facts.files.end()) return false;
  std::vector<std::string> lines = Split(info->second, '\n');
  const size_t erased =
      std::erase_if(lines, [](const std::string& line) { return line.starts_with("Serial"); });
  info->second = Join(lines, "\n");
  return erased > 0;
}

std::string ToSnapshot(const DeviceFacts& facts) {
  json snapshot = {{"label", facts.label},   {"soc", facts.soc},
                   {"arch", facts.arch},     {"hwcap", facts.hwcap},
                   {"hwcap2", facts.hwcap2}, {"allowed_cores", facts.allowed_cores},
                   {"files", facts.files}};
  if (!facts.system.empty()) snapshot["system"] = facts.system;
  if (facts.sme_vector_bytes > 0) snapshot["sme_vector_bytes"] = facts.sme_vector_bytes;
  if (!facts.midrs.empty()) snapshot["midrs"] = facts.midrs;
  if (!facts.celsius.empty()) snapshot["celsius"] = facts.celsius;
  if (!facts.gpus.empty()) snapshot["gpus"] = facts.gpus;
  if (!facts.no_gpu_reason.empty()) snapshot["no_gpu_reason"] = facts.no_gpu_reason;
  return snapshot.dump(1, ' ', false, json::error_handler_t::replace) + "\n";
}

DeviceFacts ParseSnapshot(std::string_view text, std::string_view source) try {
  const json whole = ParseJson<json>(DecodeText(text, source), source);
  // The doctor's report holds one.
  const json& snapshot = whole.contains("checks") ? whole.at("snapshot") : whole;
  const auto read_if_present = [&](const char* key, auto& field) {
    if (snapshot.contains(key) && !snapshot[key].is_null()) snapshot[key].get_to(field);
  };
  // The library would cast a real of any size to an integer.
  const auto read_integers = [&](const char* key, auto& field) {
    if (snapshot.contains(key) && HoldsReal(snapshot[key]))
      throw InputError("in '{}', {} must hold whole numbers of up to 64 bits", source, key);
    read_if_present(key, field);
  };
  DeviceFacts facts;
  snapshot.at("arch").get_to(facts.arch);
  snapshot.at("files").get_to(facts.files);
  read_if_present("label", facts.label);
  read_if_present("soc", facts.soc);
  read_if_present("system", facts.system);
  read_integers("hwcap", facts.hwcap);
  read_integers("hwcap2", facts.hwcap2);
  read_integers("sme_vector_bytes", facts.sme_vector_bytes);
  if (const int64_t bytes = facts.sme_vector_bytes;
      bytes != 0 && (bytes < 16 || bytes > 256 || !std::has_single_bit<uint64_t>(bytes)))
    throw InputError("'{}' has an sme_vector_bytes of {}; give 16, 32, 64, 128 or 256", source,
                     bytes);
  read_integers("midrs", facts.midrs);
  read_if_present("celsius", facts.celsius);
  read_integers("allowed_cores", facts.allowed_cores);
  read_if_present("no_gpu_reason", facts.no_gpu_reason);
  std::vector<std::map<std::string, json>> gpus;
  read_if_present("gpus", gpus);
  for (const auto& gpu : gpus) {
    GpuFacts& own = facts.gpus.emplace_back();
    for (const auto& [name, value] : gpu) own[name] = AsText(value);
  }
  return facts;
} catch (const json::exception& error) {
  const std::string_view cause = error.what();
  throw InputError(
      "'{}' is not a device snapshot ({}); make one with: tiletune devices --save-snapshot FILE",
      source, cause.substr(cause.find("] ") + 2));
}

}  // namespace tiletune
