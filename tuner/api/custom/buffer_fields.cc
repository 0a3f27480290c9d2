#include "tuner/api/custom/buffer_fields.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>

#include "common/hash.h"
#include "common/npy.h"
#include "common/text.h"
#include "kernels/ops/registry.h"
#include "tuner/api/custom/macro_fields.h"

namespace tiletune::api {
namespace {

// As an exported function takes them.
constexpr size_t kMaxBuffers = 15;
constexpr int64_t kNpyHeaderBytes = 1 << 16;
constexpr int kMostAlignment = 64;

// Wide enough for another order of summing, and far too narrow for a term that is dropped.
double UsualRelativeTolerance(Element element) {
  if (TraitsOf(element).is_integer) return 0;
  if (element == Element::kF16) return 2e-3;
  return element == Element::kF64 ? 1e-12 : 2e-5;
}

double ReadTolerance(const Toml& value) {
  constexpr std::string_view kWhat = "a number that is 0 or more";
  if (value.Real(kWhat) < 0) value.Expected(kWhat);
  return value.Real(kWhat);
}

Tensor Converted(Tensor tensor, Element element) {
  if (tensor.element == element) return tensor;
  Tensor converted = Tensor::Zeros(element, tensor.shape);
  for (size_t i = 0, count = tensor.size(); i < count; ++i) converted.Set(i, tensor.At(i));
  return converted;
}

// A narrow integer takes all its values, as its faults lie at the sign bit and in saturation. A
// wide one stays where sums do not overflow.
std::pair<double, double> UsualRange(const ElementTraits& traits) {
  if (!traits.is_integer) return {-1, 1};
  if (traits.bytes <= 2) return {traits.lowest, traits.highest};
  return {std::max(traits.lowest, -100.0), 100};
}

// Uniform, and the same on every machine.
Tensor RandomInput(const Operand& operand, const Toml* range) {
  const ElementTraits& traits = TraitsOf(operand.element);
  auto [low, high] = UsualRange(traits);
  if (range != nullptr) {
    const std::string what =
        fmt::format("the lowest {} and the highest, as in [0, 10]", traits.name);
    if (range->Items(what).size() != 2) range->Expected(what);
    std::tie(low, high) = std::pair(range->children[0].Real(what), range->children[1].Real(what));
    if (low > high || low < traits.lowest || high > traits.highest) range->Expected(what);
  }
  Tensor tensor = Tensor::Zeros(operand.element, operand.shape);
  std::mt19937_64 random(DigestOf(operand.name).first);
  for (size_t i = 0, count = tensor.size(); i < count; ++i) {
    const double share = static_cast<double>(random() >> 11) * 0x1p-53;
    tensor.Set(i, traits.is_integer ? std::floor(std::fma(share, high + 1 - low, low))
                                    : std::fma(share, high - low, low));
  }
  return tensor;
}

class BufferReader {
 public:
  BufferReader(const Toml& file, const KernelFolder& folder, CustomDefinition& definition,
               Oracle& oracle)
      : file_(file), folder_(folder), definition_(definition), oracle_(oracle) {}

  void Read() {
    if (const Toml* alignment = file_.Find("alignment")) {
      alignment_ = static_cast<int>(ReadNumber(*alignment, {}, 1, kMostAlignment));
      if (!std::has_single_bit(static_cast<unsigned>(alignment_)))
        alignment->Expected("a power of two");
    }
    for (const Toml& entry : file_.EntriesOf("inputs")) ReadInput(entry);
    for (const Toml& entry : file_.EntriesOf("outputs")) ReadOutput(entry);
    for (const Toml& entry : file_.EntriesOf("outputs")) ReadTolerances(entry);
    for (const Toml& entry : file_.EntriesOf("scratch")) {
      entry.AllowOnly({"shape", "dtype"});
      definition_.scratch.push_back(Declare(entry, std::nullopt));
    }
    if (definition_.outputs.empty())
      file_.Expected(R"(an output under [outputs], as in y = "y.npy" or y = { shape = [64, 64] })");
  }

 private:
  void ReadInput(const Toml& entry) {
    entry.AllowOnly({"file", "shape", "dtype", "range"});
    std::optional<Tensor> array = ReadArray(entry);
    const Operand& input = definition_.inputs.emplace_back(Declare(entry, array));
    const Toml* const range = entry.Find("range");
    if (array && range != nullptr) range->Expected("either a file or a range");
    oracle_.inputs[input.name] =
        array ? Converted(std::move(*array), input.element) : RandomInput(input, range);
  }

  void ReadOutput(const Toml& entry) {
    entry.AllowOnly({"file", "shape", "dtype", "rtol", "atol"});
    std::optional<Tensor> array = ReadArray(entry);
    const auto input = std::ranges::find(definition_.inputs, entry.key, &Operand::name);
    const Operand& output = definition_.outputs.emplace_back(
        input == definition_.inputs.end() ? Declare(entry, array) : Describe(entry, array, *input));
    if (input != definition_.inputs.end() &&
        (output.element != input->element || output.bytes() != input->bytes()))
      entry.Expected(fmt::format("the type and the shape {} of the input that it overwrites",
                                 FormatShape(input->shape)));
    if (array) oracle_.outputs[output.name] = Converted(std::move(*array), output.element);
  }

  // Where some outputs are reals, the file's tolerances are not meant for indices and counts.
  void ReadTolerances(const Toml& entry) {
    const auto is_integer = [](const Operand& o) { return TraitsOf(o.element).is_integer; };
    const Operand& output = *std::ranges::find(definition_.outputs, entry.key, &Operand::name);
    const bool is_exact =
        is_integer(output) && !std::ranges::all_of(definition_.outputs, is_integer);
    Tolerance& tolerance =
        oracle_.tolerances[output.name] = {UsualRelativeTolerance(output.element)};
    const auto take_from = [&](const Toml& table) {
      if (const Toml* relative = table.Find("rtol")) tolerance.relative = ReadTolerance(*relative);
      if (const Toml* absolute = table.Find("atol")) tolerance.absolute = ReadTolerance(*absolute);
    };
    if (!is_exact) take_from(file_);
    take_from(entry);
  }

  std::optional<Tensor> ReadArray(const Toml& entry) const {
    const Toml* const name = entry.kind == Toml::Kind::kTable ? entry.Find("file") : &entry;
    if (name == nullptr) return std::nullopt;
    const auto& path =
        name->Get<std::string>(R"(a .npy file in quotes, or a table such as { shape = [64, 64] })");
    Tensor array = name->Blamed([&] {
      return ParseNpy(folder_.read(path, folder_.most_array_bytes + kNpyHeaderBytes), std::nullopt,
                      path);
    });
    if (array.size() == 0) name->Expected("an array that is not empty");
    if (array.shape.empty()) array.shape = {1};
    return array;
  }

  // For a buffer of its own.
  Operand Declare(const Toml& entry, const std::optional<Tensor>& array) {
    if (std::ranges::count(names_, entry.key) > 0)
      entry.Expected("a name that no other buffer has");
    if (names_.size() == kMaxBuffers)
      entry.Expected(fmt::format("at most {} buffers", kMaxBuffers));
    return Describe(entry, array,
                    {.name = names_.emplace_back(ReadName(entry)),
                     .element = array ? array->element : Element::kF32,
                     .alignment = alignment_});
  }

  // What the entry does not say stays as in `operand`.
  Operand Describe(const Toml& entry, const std::optional<Tensor>& array, Operand operand) const {
    if (array) operand.shape = array->shape;
    if (const Toml* dtype = entry.Find("dtype")) {
      constexpr std::string_view kWhat =
          R"(a type as NumPy names it, such as "float32" or "uint8")";
      const std::optional<Element> element = FindElement(dtype->Get<std::string>(kWhat));
      if (!element) dtype->Expected(kWhat);
      operand.element = *element;
    }
    if (entry.Find("shape") != nullptr) operand.shape.clear();
    for (const Toml& extent : entry.ItemsOf("shape", "a list of sizes, as in [64, 64]"))
      operand.shape.push_back(ReadNumber(extent, definition_.defines, 1, kMaxExtent));
    if (operand.shape.empty()) entry.Expected("a file or a shape, as in { shape = [64, 64] }");
    double bytes = TraitsOf(operand.element).bytes;
    for (const int64_t extent : operand.shape) bytes *= static_cast<double>(extent);
    if (const auto most = static_cast<double>(folder_.most_array_bytes); bytes > most)
      entry.Expected("an array of at most " + FormatBytes(most));
    if (array && !HaveOneLayout(array->shape, operand.shape))
      entry.Expected(fmt::format("a file of shape {}, not {}", FormatShape(operand.shape),
                                 FormatShape(array->shape)));
    return operand;
  }

  const Toml& file_;
  const KernelFolder& folder_;
  CustomDefinition& definition_;
  Oracle& oracle_;
  int alignment_ = kMostAlignment;
  std::vector<std::string> names_;
};

}  // namespace

void ReadBuffers(const Toml& file, const KernelFolder& folder, CustomDefinition& definition,
                 Oracle& oracle) {
  BufferReader(file, folder, definition, oracle).Read();
}

}  // namespace tiletune::api
