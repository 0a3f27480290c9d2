#include "tuner/log/autotvm.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>

#include "common/error.h"
#include "kernels/ops/registry.h"

namespace tiletune {
namespace {

using Json = nlohmann::ordered_json;

// Null where there is nothing, so that a record is used as far as it goes.
const Json& At(const Json& whole, const char* pointer) {
  static const Json kNothing;
  const Json::json_pointer path(pointer);
  return whole.contains(path) ? whole.at(path) : kNothing;
}

// Empty unless they are all whole numbers.
std::vector<int64_t> Numbers(const Json& list) {
  const bool is_sound = list.is_array() && std::ranges::all_of(list, &Json::is_number_integer);
  return is_sound ? list.get<std::vector<int64_t>>() : std::vector<int64_t>();
}

// Empty if we have none like it.
std::string DTypeOf(const Json& arguments) {
  static const std::map<std::string, std::string> kOurNames = {
      {"float32", "f32"}, {"float16", "f16"}, {"int8", "i8"}, {"uint8", "u8"}};
  const Json& type = At(arguments, "/0/2");
  const auto found = kOurNames.find(type.is_string() ? type.get<std::string>() : "float32");
  return found == kOurNames.end() ? "" : found->second;
}

// Both formats name a tensor as ["TENSOR", shape, type]. Throws InputError.
Workload ReadShapes(std::string_view task, const Json& arguments) {
  const std::vector<int64_t> data = Numbers(At(arguments, "/0/1"));
  const std::vector<int64_t> weight = Numbers(At(arguments, "/1/1"));
  // A weight that is packed already is [n / width, k, width].
  if (data.size() != 2 || weight.size() < 2 || weight.size() > 3 || data[1] != weight[1])
    throw InputError("the shapes do not agree");
  const double n =
      static_cast<double>(weight[0]) * static_cast<double>(weight.size() == 3 ? weight[2] : 1);
  const bool packs = task.find("dense_pack") != std::string_view::npos;
  const std::string dtype = DTypeOf(arguments);
  return ParseWorkloads(fmt::format("{}:m={},n={:.0f},k={},dtype={}",
                                    packs ? "packed_dense" : "dense", data[0], n, data[1],
                                    dtype.empty() ? "f32" : dtype))
      .front();
}

// Each knob is [name, kind, value], and a split's value is its outer extent, or -1, and its
// factors.
Config ReadTiles(const Json& knobs) {
  static const std::map<std::string, std::string> kOurNames = {
      {"tile_y", "tile_m"}, {"tile_x", "tile_n"}, {"tile_k", "tile_k"}};
  Config tiles;
  for (const Json& knob : knobs.is_array() ? knobs : Json::array()) {
    const Json& name = At(knob, "/0");
    const auto ours = kOurNames.find(name.is_string() ? name.get<std::string>() : "");
    const std::vector<int64_t> factors = Numbers(At(knob, "/2"));
    if (ours != kOurNames.end() && Find(tiles, ours->second) == nullptr && factors.size() >= 2 &&
        factors.back() >= 1 && factors.back() <= INT32_MAX)
      tiles.push_back({ours->second, Factors{factors.back()}});
  }
  return tiles;
}

// A result is the times, and then an error code. Gives 0 for a failure.
double MeanSeconds(const Json& result) {
  const Json& times = At(result, "/0");
  if (At(result, "/1") != 0 || !times.is_array() || times.empty() ||
      !std::ranges::all_of(times, &Json::is_number))
    return 0;
  const auto seconds = times.get<std::vector<double>>();
  return std::reduce(seconds.begin(), seconds.end()) / static_cast<double>(seconds.size());
}

}  // namespace

std::variant<AutoTvmRecord, Skip> ReadAutoTvmLine(const Json& line) {
  if (line.is_discarded()) return Skip{"not JSON", false};
  const bool is_old = line.contains("i");
  const Json& input = At(line, is_old ? "/i" : "/input");
  if (!At(input, "/1").is_string()) return Skip{"not a record of AutoTVM's", false};
  const std::string task = At(input, "/1");
  if (task.find("dense") == std::string::npos || task.find("sparse") != std::string::npos)
    return Skip{"another operator: " + task};

  AutoTvmRecord record;
  try {
    record.workload = ReadShapes(task, At(input, "/2"));
  } catch (const InputError&) {
    return Skip{"a dense layer whose shapes cannot be used"};
  }
  if (DTypeOf(At(input, "/2")).empty())
    record.caveats.push_back(At(input, "/2/0/2").get<std::string>() + " is taken as f32");
  record.seconds = MeanSeconds(At(line, is_old ? "/r" : "/result"));
  if (record.seconds > 0 && record.seconds < HUGE_VAL) {
    record.tiles = ReadTiles(is_old ? At(input, "/5/e") : At(line, "/config/entity"));
    if (record.tiles.empty()) record.caveats.emplace_back("no tiles, so only the shape is used");
  } else {
    record.caveats.emplace_back("a failed trial, so only the shape is used");
  }
  return record;
}

}  // namespace tiletune
