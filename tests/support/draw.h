// Seeded random workloads and configs.
#pragma once

#include <fmt/core.h>

#include <array>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "kernels/program/build.h"

namespace tiletune {

inline const std::vector<std::string> kNarrowTypes = {"u8",  "i8",          "i8w", "f16w",
                                                      "f16", "f16,acc=f16", "bf16"};

class Draw {
 public:
  explicit Draw(uint64_t seed) : random_(seed) {}

  int64_t UpTo(int64_t most) { return 1 + static_cast<int64_t>(random_() % most); }

  template <typename T = std::string>
  T OneOf(const std::vector<T>& choices) {
    return choices[random_() % choices.size()];
  }

  // Its n and k are multiples of `unit`.
  std::string Workload(int64_t unit = 1, const std::string& dtype = "f32") {
    const std::string operation = OneOf({"dense", "dense", "packed_dense"});
    const std::array<int64_t, 3> shape = {UpTo(UpTo(40)), unit * UpTo(UpTo(150 / unit)),
                                          unit * UpTo(UpTo(150 / unit))};
    const std::string options = OneOf({"", ",layout=kn", ",batch=3", ",batch=2,layout=kn"});
    const std::string epilogue =
        ParseDType(dtype.substr(0, dtype.find(','))).is_integer()
            ? OneOf({"", "bias", "requant", "bias+relu+requant", "residual+bias+requant",
                     "relu+residual"})
            : OneOf({"", "bias+relu", "bias+gelu", "silu+residual+tanh", "sigmoid",
                     "residual+bias+relu6", "mul:0.3+bias+div:7", "div:4+relu+residual"});
    return fmt::format("{}:m={},n={},k={},dtype={}{}{}{}", operation, shape[0], shape[1], shape[2],
                       dtype, options, epilogue.empty() ? "" : ",epilogue=", epilogue);
  }

  // With weights in blocks.
  std::string Blocks() {
    const std::array<int64_t, 3> shape = {UpTo(UpTo(30)), UpTo(UpTo(120)),
                                          OneOf<int64_t>({1, 16}) * UpTo(40)};
    const std::array<std::string, 6> options = {
        OneOf({"q4", "q4", "q8"}),  OneOf({"16", "32", "32", "64", "128", "256"}),
        OneOf({"no", "yes"}),       OneOf({"f32", "f16"}),
        OneOf({"f32", "i8", "i8"}), OneOf({"", ",epilogue=bias+relu", ",epilogue=silu+residual"})};
    return fmt::format("packed_dense:m={},n={},k={},dtype={},block={},zeros={},scales={},act={}{}",
                       shape[0], shape[1], shape[2], options[0], options[1], options[2], options[3],
                       options[4], options[5]);
  }

  std::string Conv(const std::string& dtype) {
    const auto pair = [&](int64_t least, int64_t most) {
      const int64_t down = least - 1 + UpTo(most - least + 1);
      return fmt::format("{}x{}", down, least - 1 + UpTo(most - least + 1));
    };
    const std::array<int64_t, 4> sizes = {6 + UpTo(6), 6 + UpTo(6), UpTo(UpTo(40)), UpTo(UpTo(70))};
    const std::array<std::string, 5> options = {pair(1, 4), pair(1, 3), pair(1, 2),
                                                pair(0, 2) + "x1x0",
                                                OneOf({"", ",images=2", ",batch=2"})};
    return fmt::format(
        "conv:h={},w={},c={},n={},kernel={},stride={},dilation={},pad={}{},dtype={},epilogue=bias",
        sizes[0], sizes[1], sizes[2], sizes[3], options[0], options[1], options[2], options[3],
        options[4], dtype);
  }

  // One of each knob's values, which `adjust` may replace by one that no search would try.
  Config AnyConfig(const Problem& problem, const std::function<void(const Knob&, Value&)>& adjust) {
    Config config;
    for (const Knob& knob : SearchSpace(problem).knobs) {
      config.push_back({knob.name, OneOf(knob.values)});
      adjust(knob, config.back().value);
    }
    return config;
  }

 private:
  std::mt19937_64 random_;
};

}  // namespace tiletune
