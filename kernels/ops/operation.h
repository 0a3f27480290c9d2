// A tunable operation. Search, log, measuring and export know nothing of one but this.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/tensor.h"
#include "common/test_data.h"
#include "kernels/gen/plan.h"
#include "kernels/ops/epilogue.h"
#include "kernels/space/definition.h"
#include "kernels/target/target.h"

namespace tiletune {

class Operation;

// An operation with its sizes and types. Those that are spelled alike are equal.
class Workload {
 public:
  Workload() = default;

  template <typename T, typename... Args>
  static Workload Make(Args&&... args) {
    return Workload(std::make_shared<const T>(std::forward<Args>(args)...));
  }

  const Operation* operator->() const { return operation_.get(); }
  const Operation& operator*() const { return *operation_; }

  template <typename T>
  const T* As() const {
    return dynamic_cast<const T*>(operation_.get());
  }

  bool operator==(const Workload& other) const { return spelling_ == other.spelling_; }
  friend const std::string& Spell(const Workload& workload) { return workload.spelling_; }

 private:
  explicit Workload(std::shared_ptr<const Operation> operation);

  std::shared_ptr<const Operation> operation_;
  std::string spelling_;
};

struct Operand {
  std::string name;
  Element element = Element::kF32;
  // Empty for one value, which C passes as such.
  Shape shape;
  // Whether it goes into the packed weight, and is not needed after that.
  bool is_packed = false;
  // What a kernel may assume of its address, where that is more than an element's size.
  int alignment = 1;

  int64_t bytes() const { return ElementCount(shape) * TraitsOf(element).bytes; }
};

// The input of this name is the one that is packed ahead, and that --cache cold evicts.
inline constexpr const char* kWeight = "weight";

// The most that a reference is asked for, whether to check a kernel or to fold a constant.
inline constexpr double kMaxReferenceFlops = 0x1p41;

// A right kernel gives each value to within its tolerance.
struct Expected {
  Tensor values;
  // Empty when every value is exact.
  std::vector<float> tolerances;
};

// By input.
using Patterns = std::map<std::string, Pattern>;

// Seeded inputs, which a device makes for itself, and their right answer.
struct TestVector {
  std::string name;
  Patterns patterns;
  std::function<Expected(Accuracy)> compute_expected;
};

// A value is right if it is within absolute + relative x |expected|.
struct Tolerance {
  double relative = 0;
  // By default, the relative one at the size of a typical value.
  std::optional<double> absolute;
};

// What stands in for the reference of a kernel that its user has written.
struct Oracle {
  Tensors inputs;
  // Any that is absent is as the default config makes it.
  Tensors outputs;
  std::map<std::string, Tolerance> tolerances;
  // The longest that a call may take.
  double limit_seconds = 0;
};

using TensorByName = std::function<const Tensor&(const std::string&)>;

// An element of a packed weight, seen as a vector of that type.
using PackedReader = std::function<Term(Element, const Term& index)>;

// An operation on one device. The configs are complete, and meet the space's constraints.
struct Generator {
  SpaceDefinition space;
  std::function<Plan(const Config&)> generate;
  // The bytes that the set-up stage makes of the inputs that are packed.
  std::function<std::string(const Config&, const TensorByName&)> pack_weight;
  // A kernel that takes these sizes at run time, in the way that the config has for its own.
  std::function<Plan(const Config&, const Sizes&)> generate_open;
  // The element at an offset in one of those inputs, from the packed bytes. Empty if it is not
  // there.
  std::function<std::optional<Term>(const Config&, const std::string& input, const Term& offset,
                                    const PackedReader&)>
      unpack_weight;
  // As generate_open, though there may be no sizes.
  std::function<Plan(const Config&, const Sizes&, const Map& prologue)> generate_with_prologue;
};

// From one function, which is given no sizes for the operation's own.
Generator OpenGenerator(SpaceDefinition space,
                        const std::function<Plan(const Config&, const Sizes&)>& generate);

// It ends before `end`.
struct Interval {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
  Interval operator*(int64_t factor) const { return {begin * factor, end * factor}; }
};

// What makes some of the output's rows, and the elements that it needs of the inputs that differ.
struct RowTile {
  Workload workload;
  std::map<std::string, Interval> inputs;
};

class Operation {
 public:
  Operation() = default;
  Operation(const Operation&) = delete;
  virtual ~Operation() = default;

  // Such as "dense:m=8,n=8,k=8". Defaults are left out, so that a new key never orphans a record.
  virtual std::string Spelling() const = 0;

  // Row-major, and in the order of the C interface.
  virtual std::vector<Operand> Inputs() const = 0;
  virtual Operand Output() const = 0;
  virtual double Flops() const = 0;

  // The right output, by code that no generator shares.
  virtual Tensor Reference(const Tensors& inputs) const = 0;

  // These throw InputError if the device cannot have the operation.
  virtual Generator OnCpu(const Target& target, bool has_cold_weights) const = 0;
  virtual Generator OnVulkan(const Target& target) const;

  // The rest have defaults.

  // One that has an input's name is that buffer, which is both read and written.
  virtual std::vector<Operand> Outputs() const { return {Output()}; }

  // If there is one, it takes the place of the reference, the tolerances and the test vectors.
  virtual const Oracle* oracle() const { return nullptr; }

  // What another process needs to compile it, beyond its spelling.
  virtual std::string Attachment() const { return ""; }

  // What decides the instructions that it needs, and the peak that it is held against.
  virtual DType dtype() const { return {}; }
  virtual bool packs_ahead() const { return false; }

  // How far a right kernel may be from the reference, whatever the inputs. By default, not at all.
  virtual std::vector<float> Tolerances(const Tensors& /*inputs*/, Accuracy /*accuracy*/) const {
    return {};
  }

  // Every candidate must pass all but the last, on which it is timed, and a finalist that too.
  // By default they are small integers and random reals.
  virtual std::vector<TestVector> MakeTestVectors() const;

  // Of its loops. Results are sorted by these, and the configs of near ones are tried first.
  virtual Shape Extents() const { return Output().shape; }

  // In doublings of an extent.
  virtual double DistanceTo(const Operation& other) const;

  // What tells its C function from the others of a library.
  virtual std::string Identifier() const;

  // False for one that only a model can have, and that has one kernel.
  virtual bool is_tunable() const { return true; }

  // Whether its user has written it. Its spelling is then not enough to build it, and its flops
  // need not be ones that the device's peak limits.
  virtual bool is_custom() const { return false; }

  // For models. An operation that has an epilogue takes in the formulas that follow it.
  virtual const Epilogue* epilogue() const { return nullptr; }
  virtual Workload WithEpilogue(const Epilogue& epilogue) const;
  // The part that a model has added, which has no spelling. By default it is the epilogue's.
  virtual std::optional<Term> formula() const;
  virtual Workload WithFormula(const std::optional<Term>& formula) const;

  // The length of a prologue's rows, if a CPU's kernel with these open sizes can have one.
  virtual std::optional<int64_t> PrologueColumns(const Sizes& /*open_sizes*/) const {
    return std::nullopt;
  }

  // The output is so many rows of one length, and any range of those can be computed apart.
  virtual int64_t Rows() const { return 1; }
  virtual RowTile TileRows(Interval rows) const;
  // Some operations have a list of sizes that a model may leave open until it runs. This is the
  // nearest to the operation with those.
  virtual Workload Resized(const Shape& sizes) const;
  virtual Size FlopsAt(const Sizes& sizes) const;
};

// What a generator is asked for.
struct Problem {
  Workload workload;
  Target target;
  // It only widens the search.
  bool has_cold_weights = false;
  // Unless this is empty, the kernel takes these in place of the workload's own. See Resized.
  Sizes open_sizes;
  // See kernels/gen/prologue.h.
  std::optional<Map> prologue;
};

std::optional<Operand> WeightOf(const Operation& operation);

// The inputs that go into the packed weight, and their size together.
std::vector<Operand> PackedInputs(const Operation& operation);
int64_t PackedInputBytes(const Operation& operation);

// The inputs, and the outputs that are not among them.
std::vector<Operand> OperandsOf(const Operation& operation);

// Of those together.
double TensorBytes(const Operation& operation);

// Those that are given are kept.
Tensors GenerateInputs(std::span<const Operand> inputs, const Patterns& patterns,
                       Tensors given = {});

// The nearest workload that can be spelled, and so tuned: it lacks the formula.
Workload Tunable(const Workload& workload);

// With true divisions, where a reciprocal would give other bits.
Workload WithStrictMath(const Workload& workload);

}  // namespace tiletune
