// A generator's knobs, each in one row: what a space offers of it, and where a schedule keeps it.
#pragma once

#include <array>

#include "kernels/gen/operands.h"
#include "kernels/space/space.h"

namespace tiletune {

inline constexpr std::array<std::string_view, 2> kNoOrYes = {"no", "yes"};

// The members of a schedule that hold one knob's value.
class KnobField {
 public:
  // A number, or a split's factors, outermost first.
  explicit KnobField(int64_t& a) : members_(Numbers{{&a}, 1}) {}
  KnobField(int64_t& a, int64_t& b) : members_(Numbers{{&a, &b}, 2}) {}
  KnobField(int64_t& a, int64_t& b, int64_t& c) : members_(Numbers{{&a, &b, &c}, 3}) {}
  explicit KnobField(bool& yes_or_no) : KnobField(yes_or_no, kNoOrYes) {}
  // A bool or an enum, with a word for each of its values.
  template <typename Choice>
    requires(sizeof(Choice) == 1)
  KnobField(Choice& choice, std::span<const std::string_view> words)
      : members_(Words{reinterpret_cast<unsigned char*>(&choice), words}) {}
  explicit KnobField(Operands& operands) : members_(&operands) {}

  Value Get() const;
  // Outer factors that the value leaves out stay as they are.
  void Set(const Value& value) const;

 private:
  struct Numbers {
    std::array<int64_t*, 3> members;
    size_t count;
  };

  struct Words {
    unsigned char* choice;
    std::span<const std::string_view> words;
  };

  std::variant<Numbers, Words, Operands*> members_;
};

template <typename Problem, typename Schedule>
struct KnobRow {
  std::string_view name;
  // As Knob has them.
  std::vector<std::string> meanings;
  KnobField (*field)(Schedule&);
  std::vector<Value> (*values)(const Problem&);
  // Set for a split.
  int64_t (*extent)(const Problem&) = nullptr;
  // Set for one that means nothing for some problems.
  bool (*applies)(const Problem&) = nullptr;
};

template <typename Problem, typename Schedule>
class KnobTable {
 public:
  KnobTable(std::initializer_list<KnobRow<Problem, Schedule>> rows) : rows_(rows) {}

  std::vector<Knob> KnobsFor(const Problem& problem) const {
    std::vector<Knob> knobs;
    for (const auto& row : rows_) {
      if (row.applies != nullptr && !row.applies(problem)) continue;
      knobs.push_back({std::string(row.name), row.meanings, row.values(problem)});
      if (row.extent != nullptr) knobs.back().extent = row.extent(problem);
    }
    return knobs;
  }

  Schedule Overlay(const Config& config, Schedule base) const {
    for (const auto& [knob, value] : config) {
      for (const auto& row : rows_) {
        if (row.name == knob) row.field(base).Set(value);
      }
    }
    return base;
  }

  Config ToConfig(const Problem& problem, Schedule schedule) const {
    Config config;
    config.reserve(rows_.size());
    for (const auto& row : rows_) {
      if (row.applies == nullptr || row.applies(problem))
        config.push_back({std::string(row.name), row.field(schedule).Get()});
    }
    return config;
  }

 private:
  std::vector<KnobRow<Problem, Schedule>> rows_;
};

// The values of a knob that is one number, or one word.
std::vector<Value> EachOf(std::span<const int> numbers);
std::vector<Value> EachOf(std::span<const std::string_view> words);

}  // namespace tiletune
