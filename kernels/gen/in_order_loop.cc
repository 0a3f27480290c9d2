// A modulo scheduler. Time counts multiplies from the start of a turn, and what is placed at a time
// follows that multiply. What is placed before 0 goes at the end of the turn before.

#include "kernels/gen/in_order_loop.h"

#include <fmt/format.h>

#include <mutex>
#include <numeric>

#include "common/arithmetic.h"

namespace tiletune {
namespace {

// In cycles, from a load or an insert to its use.
constexpr int kLoadLatency = 3;
constexpr int kFewestSums = 4;
constexpr int kFewestMultiplies = 12;
// Each takes a general register, unless the data is packed.
constexpr int kMaxInOrderRows = 12;
// x9 to x15 carry upper halves.
constexpr int kFirstCarrier = 9;
constexpr int kCarriers = 7;
constexpr int kPrefetchBytes = 512;
constexpr int kLowestOffset = -256;
constexpr int kWeightPointer = 1;
constexpr int kDataPointer = 2;

// Empty where there is no instruction for it.
std::string_view Widening(const MicroKernel& m) {
  using enum ir::Scalar;
  if (m.stored_weight == kI8 && m.weight == kI16) return "sxtl v{0}.8h, v{0}.8b";
  if (m.stored_weight == kF16 && m.weight == kF32) return "fcvtl v{0}.4s, v{0}.4h";
  return "";
}

// A vector of data or of weights, and the multiplies that take it.
struct LoadedVector {
  int pointer = 0;
  int offset = 0;
  int bytes = 0;
  bool is_widened = false;
  int first_use = INT_MAX;
  int last_use = -1;
  int reg = 0;
  // The last use of what its register held before.
  int release = 0;
};

struct Multiply {
  int sum;
  int part;
  size_t weight;
  size_t data;
  int lane;
};

enum class Issue : uint8_t { kInteger, kVectorLoad, kInsert, kWidening };

struct SideInstruction {
  int time;
  // Otherwise it needs a cycle with no multiply.
  bool is_beside;
  Issue issue;
  std::string text;
  // For one that ends in an address.
  int pointer = 0;
  int offset = 0;
};

class Scheduler {
 public:
  Scheduler(const MicroKernel& m, const InOrderTile& tile) : m_(m), tile_(tile) {
    ListOperands();
    is_taken_.resize(multiplies_.size());
    carriers_in_use_.resize(multiplies_.size());
  }

  int weight_count() const { return tile_.steps * tile_.vectors; }
  int data_count() const { return static_cast<int>(loads_.size()) - weight_count(); }
  int sum_count() const { return tile_.rows * tile_.vectors * m_.registers_per_sum; }

  // Each kind of operand goes round its own registers. Data has the lowest, which alone can give a
  // 16-bit lane.
  std::optional<InOrderLoop> Schedule(int data_registers, int weight_registers) {
    if (!AssignRegisters(weight_count(), data_count(), 0, data_registers) ||
        !AssignRegisters(0, weight_count(), data_registers, weight_registers))
      return std::nullopt;
    is_taken_.back() = true;  // By the branch.
    std::vector<LoadedVector> by_urgency = loads_;
    std::ranges::stable_sort(by_urgency, {}, [](const LoadedVector& v) {
      return v.first_use - v.release - (v.bytes == 16 || v.is_widened ? kLoadLatency : 0);
    });
    for (const LoadedVector& vector : by_urgency) {
      if (!PlaceLoad(vector)) return std::nullopt;
    }
    PlaceUpkeep();
    return Write(data_registers + weight_registers);
  }

 private:
  int length() const { return static_cast<int>(multiplies_.size()); }
  int InTurn(int time) const { return (time + length()) % length(); }

  // On an A53, a load cannot follow a multiply of floats by four cycles. So the cycles with no
  // multiply have to come like clockwork, after every third.
  bool has_clockwork() const { return tile_.pipeline == Pipeline::kA53 && IsReal(m_.sum); }

  void ListOperands() {
    const int unit = m_.depth * SizeOf(m_.data);
    const int weight_bytes = m_.values() * SizeOf(m_.stored_weight);
    for (int i = 0; i < weight_count(); ++i)
      loads_.push_back({kWeightPointer, i * weight_bytes, weight_bytes, m_.converts_weight()});
    strides_ = {0, 0};
    strides_[kWeightPointer] = weight_count() * weight_bytes;

    // A row that lies as it is gives only half a vector at a time, which needs no insert.
    const bool is_packed = tile_.packed_step_bytes > 0;
    const int lanes = (is_packed ? 16 : 8) / unit;
    const int in_step = is_packed ? static_cast<int>(CeilDiv(tile_.rows, lanes)) : tile_.rows;
    for (int step = 0; step < tile_.steps; step += is_packed ? 1 : lanes) {
      for (int i = 0; i < in_step; ++i) {
        loads_.push_back(is_packed
                             ? LoadedVector{kDataPointer, step * tile_.packed_step_bytes + 16 * i,
                                            (tile_.rows - i * lanes) * unit > 8 ? 16 : 8}
                             : LoadedVector{kDataPointer + i, step * unit, 8});
      }
    }
    strides_.resize(kDataPointer + (is_packed ? 1 : tile_.rows),
                    tile_.steps * (is_packed ? tile_.packed_step_bytes : unit));

    for (int step = 0; step < tile_.steps; ++step) {
      for (int v = 0; v < tile_.vectors; ++v) {
        for (int row = 0; row < tile_.rows; ++row) {
          const int data = is_packed ? step * in_step + row / lanes : step / lanes * in_step + row;
          AddMultiplies(row * tile_.vectors + v, step * tile_.vectors + v, weight_count() + data,
                        (is_packed ? row : step) % lanes);
        }
      }
    }
  }

  void AddMultiplies(int sum, size_t weight, size_t data, int lane) {
    for (int part = 0; part < m_.registers_per_sum; ++part) {
      for (LoadedVector* used : {&loads_[weight], &loads_[data]}) {
        used->first_use = std::min(used->first_use, length());
        used->last_use = length();
      }
      multiplies_.push_back({sum * m_.registers_per_sum + part, part, weight, data, lane});
    }
  }

  bool AssignRegisters(int first, int count, int first_register, int registers) {
    for (int i = 0; i < count; ++i) {
      LoadedVector& vector = loads_[first + i];
      vector.reg = first_register + i % registers;
      vector.release = i >= registers ? loads_[first + i - registers].last_use
                                      : loads_[first + i - registers + count].last_use - length();
      if (vector.release >= vector.first_use) return false;
      vector.release = std::max(vector.release, 2 * kLoadLatency - length());
    }
    return true;
  }

  int CountApart(int time, std::optional<Issue> issue = {}) const {
    return static_cast<int>(std::ranges::count_if(side_, [&](const SideInstruction& other) {
      return !other.is_beside && InTurn(other.time) == InTurn(time) &&
             other.issue == issue.value_or(other.issue);
    }));
  }

  bool SharesCycle(Issue issue) const {
    return issue == Issue::kInteger ||
           (issue != Issue::kWidening && tile_.pipeline == Pipeline::kA55);
  }

  bool HasRoom(Issue issue, int time) const {
    if (SharesCycle(issue)) return !is_taken_[InTurn(time)];
    if (!has_clockwork()) return CountApart(time, issue) == 0;
    // A load and an insert can share such a cycle.
    return InTurn(time) % 3 == 0 && CountApart(time, issue) == 0 &&
           CountApart(time, Issue::kWidening) == 0 &&
           (issue != Issue::kWidening || CountApart(time) == 0);
  }

  // At the first time from `from` towards `to` that has room, or else at `from` in a cycle of its
  // own. Returns the time.
  int Place(SideInstruction instruction, int from, int to, int direction = 1) {
    instruction.time = from;
    instruction.is_beside = false;
    for (int time = from; (to - time) * direction >= 0; time += direction) {
      if (!HasRoom(instruction.issue, time)) continue;
      instruction.time = time;
      instruction.is_beside = SharesCycle(instruction.issue);
      break;
    }
    if (instruction.is_beside) is_taken_[InTurn(instruction.time)] = true;
    return side_.emplace_back(std::move(instruction)).time;
  }

  bool PlaceLoad(const LoadedVector& v) {
    const bool has_second_part = v.bytes == 16 || v.is_widened;
    const int deadline = v.first_use - kLoadLatency;
    const int loaded = Place({.issue = Issue::kVectorLoad,
                              .text = fmt::format("ldr d{}", v.reg),
                              .pointer = v.pointer,
                              .offset = v.offset},
                             v.release, deadline - (has_second_part ? kLoadLatency : 0));
    int done = loaded;
    if (has_second_part) {
      const int ready = std::min(loaded + kLoadLatency, v.first_use - 1);
      done = Place({.issue = v.is_widened ? Issue::kWidening : Issue::kInsert}, ready,
                   ready > loaded ? deadline : ready - 1);
      stalls_ += loaded + kLoadLatency - std::min(done, loaded + kLoadLatency);
    }
    stalls_ += std::max(done - deadline, 0);
    if (v.is_widened) side_.back().text = fmt::format(fmt::runtime(Widening(m_)), v.reg);
    return v.bytes < 16 || CarryUpperHalf(v, done);
  }

  // For the insert that was placed last.
  bool CarryUpperHalf(const LoadedVector& v, int inserted) {
    const int loaded =
        Place({.issue = Issue::kInteger, .pointer = v.pointer, .offset = v.offset + 8},
              inserted - kLoadLatency, std::max(inserted - 3 * kLoadLatency, -length()), -1);
    unsigned busy = 0;
    for (int time = loaded; time <= inserted; ++time) busy |= carriers_in_use_[InTurn(time)];
    const int carrier = std::countr_one(busy);
    for (int time = loaded; time <= inserted; ++time)
      carriers_in_use_[InTurn(time)] |= 1 << carrier;
    side_.back().text = fmt::format("ldr x{}", kFirstCarrier + carrier);
    side_.end()[-2].text = fmt::format("ins v{}.d[1], x{}", v.reg, kFirstCarrier + carrier);
    return carrier < kCarriers;
  }

  // What follows a pointer's move has a lower offset, and there is a limit to that.
  void PlaceUpkeep() {
    const int last = length() - 1;
    moves_.resize(strides_.size());
    for (int pointer = kWeightPointer; pointer < std::ssize(strides_); ++pointer) {
      const std::string text = fmt::format("add ${0}, ${0}, #{1}", pointer, strides_[pointer]);
      int earliest = 0;
      for (const SideInstruction& load : side_) {
        if (load.pointer == pointer && load.time >= 0 &&
            load.offset - strides_[pointer] < kLowestOffset)
          earliest = std::max(earliest, load.time + 1);
      }
      moves_[pointer] = side_.size();
      Place({.issue = Issue::kInteger, .text = text}, last, earliest, -1);
    }
    Place({.issue = Issue::kInteger, .text = "subs $0, $0, #1"}, 0, last - 1);
    const int streams = tile_.packed_step_bytes > 0 ? kDataPointer : kWeightPointer;
    for (int pointer = kWeightPointer; pointer <= streams; ++pointer) {
      for (int at = 0; at < strides_[pointer]; at += 64) {
        Place({.issue = Issue::kInteger,
               .text = "prfm pldl1keep",
               .pointer = pointer,
               .offset = kPrefetchBytes + at},
              at * length() / strides_[pointer], last);
        if (!side_.back().is_beside) side_.pop_back();
      }
    }
  }

  static std::string Spell(const SideInstruction& instruction, int shift) {
    if (instruction.pointer == 0) return instruction.text + "\n";
    return fmt::format("{}, [${}, #{}]\n", instruction.text, instruction.pointer,
                       instruction.offset + shift);
  }

  std::string Spell(const Multiply& multiply) const {
    return fmt::format(fmt::runtime(m_.by_lane_assembly.at(multiply.part)),
                       m_.registers - sum_count() + multiply.sum, loads_[multiply.weight].reg,
                       loads_[multiply.data].reg, multiply.lane) +
           "\n";
  }

  // In the order in which they issue.
  std::vector<size_t> SideOrder() const {
    std::vector<size_t> order(side_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(
        order, {}, [&](size_t i) { return std::pair(InTurn(side_[i].time), !side_[i].is_beside); });
    return order;
  }

  // The last turn leaves out the loads for the next.
  std::string WriteTurn(bool is_last) const {
    const std::vector<size_t> order = SideOrder();
    std::vector<bool> has_moved(strides_.size());
    std::string text;
    auto next = order.begin();
    for (int time = 0; time < length(); ++time) {
      text += Spell(multiplies_[time]);
      bool is_paired = false;
      bool has_gap = false;
      for (; next != order.end() && InTurn(side_[*next].time) == time; ++next) {
        const SideInstruction& own = side_[*next];
        if (is_last && own.time < 0) continue;
        (own.is_beside ? is_paired : has_gap) = true;
        const int turns = (own.time < 0 ? 1 : 0) - (has_moved[own.pointer] ? 1 : 0);
        text += Spell(own, turns * strides_[own.pointer]);
        for (size_t pointer = kWeightPointer; pointer < moves_.size(); ++pointer)
          has_moved[pointer] = has_moved[pointer] || moves_[pointer] == *next;
      }
      if (has_clockwork() && time % 3 == 0 && !has_gap)
        text += is_paired ? "nop\nnop\n" : "nop\nnop\nnop\n";
    }
    return text;
  }

  int CountCycles() const {
    int cycles = length() + stalls_;
    for (int time = 0; time < length(); ++time) {
      const int loads = CountApart(time, Issue::kVectorLoad) + CountApart(time, Issue::kInteger);
      const int apart =
          std::max(loads, CountApart(time, Issue::kInsert)) + CountApart(time, Issue::kWidening);
      // One that is out of step waits for a gap of its own.
      cycles += !has_clockwork() ? apart : time % 3 == 0 ? std::max(apart, 1) : 4 * apart;
    }
    return cycles + (has_clockwork() ? (3 - length() % 3) % 3 : 0);
  }

  InOrderLoop Write(int operand_registers) const {
    InOrderLoop loop{.cycles = CountCycles()};
    for (const size_t i : SideOrder()) {
      if (side_[i].time < 0) loop.text += Spell(side_[i], 0);
    }
    loop.text += fmt::format("subs $0, $0, #1\nb.eq 2f\n.p2align 3\n1:\n{}b.ne 1b\n2:\n{}",
                             WriteTurn(false), WriteTurn(true));
    for (int i = m_.registers - sum_count(); i < m_.registers; ++i)
      loop.sums.push_back(fmt::format("v{}", i));
    for (int i = 0; i < operand_registers; ++i) loop.clobbers.push_back(fmt::format("v{}", i));
    for (int i = 0; i < kCarriers; ++i)
      loop.clobbers.push_back(fmt::format("x{}", kFirstCarrier + i));
    return loop;
  }

  const MicroKernel& m_;
  const InOrderTile tile_;
  // The weights, and then the data, in the order of their first use.
  std::vector<LoadedVector> loads_;
  std::vector<Multiply> multiplies_;
  // By pointer: how far it moves in a turn, and which of `side_` does that.
  std::vector<int> strides_;
  std::vector<size_t> moves_;
  std::vector<SideInstruction> side_;
  // By time.
  std::vector<bool> is_taken_;
  std::vector<unsigned> carriers_in_use_;
  int stalls_ = 0;
};

std::optional<InOrderLoop> ScheduleBestWay(const MicroKernel& m, const InOrderTile& tile) {
  constexpr int kMaxSteps = 16;
  const int sums = tile.rows * tile.vectors * m.registers_per_sum;
  const int steps_in_load = tile.packed_step_bytes > 0 ? 1 : 8 / (m.depth * SizeOf(m.data));
  if (sums < kFewestSums || sums >= m.registers || sums * tile.steps < kFewestMultiplies ||
      tile.rows > kMaxInOrderRows || tile.steps > kMaxSteps || tile.steps % steps_in_load != 0)
    return std::nullopt;
  const Scheduler blank(m, tile);
  std::optional<InOrderLoop> best;
  for (int data = 1; data <= m.registers / 2; ++data) {
    if (blank.data_count() % data != 0) continue;
    // More registers never hurt, so each number for the data is tried only with the most that is
    // left.
    int weights = m.registers - sums - data;
    while (weights > 0 && blank.weight_count() % weights != 0) --weights;
    if (weights <= 0) break;
    std::optional<InOrderLoop> loop = Scheduler(blank).Schedule(data, weights);
    if (loop && (!best || loop->cycles < best->cycles)) best = std::move(loop);
  }
  return best;
}

}  // namespace

bool CanPipeline(const MicroKernel& m) {
  return !m.by_lane_assembly[0].empty() && (!m.converts_weight() || !Widening(m).empty());
}

// A search estimates the same few tiles many times.
const std::optional<InOrderLoop>& ScheduleInOrder(const MicroKernel& m, const InOrderTile& tile) {
  static std::mutex mutex;
  static std::map<std::tuple<std::string_view, ir::Scalar, InOrderTile>, std::optional<InOrderLoop>>
      known;
  const std::scoped_lock lock(mutex);
  const auto [place, is_new] = known.try_emplace({m.by_lane_assembly[0], m.stored_weight, tile});
  if (is_new && CanPipeline(m)) place->second = ScheduleBestWay(m, tile);
  return place->second;
}

}  // namespace tiletune
