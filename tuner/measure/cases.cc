#include "tuner/measure/cases.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "common/hash.h"

namespace tiletune {
namespace {

std::string AddBlob(std::string_view bytes, Blobs& blobs) {
  return bytes.empty() ? "" : blobs.try_emplace(Hash(bytes), bytes).first->first;
}

fb::CaseT MakeCase(const Operation& operation, const TestVector& vector, const Expected& expected,
                   Blobs& blobs) {
  fb::CaseT test_case{.name = vector.name};
  for (const Operand& input : operation.Inputs())
    test_case.sources.push_back(
        SeededSource(input.name, input.element, vector.patterns.at(input.name)));
  test_case.expectations.push_back({.buffer = operation.Output().name,
                                    .values_blob = AddBlob(expected.values.bytes, blobs),
                                    .tolerances_blob = AddBlob(BytesOf(expected.tolerances), blobs),
                                    .shape = expected.values.shape,
                                    .element = ToWire(expected.values.element)});
  return test_case;
}

// A result near 0 may be what is left of larger terms, so it gets the error of a typical one.
std::vector<float> TolerancesOf(const Tensor& answer, const Tolerance& tolerance) {
  if (tolerance.relative == 0 && tolerance.absolute.value_or(0) == 0) return {};
  const auto size_at = [&](size_t i) {
    return std::isfinite(answer.At(i)) ? std::abs(answer.At(i)) : 0;
  };
  std::vector<double> sizes;
  for (size_t i = 0, count = answer.size(); i < count; ++i) {
    if (size_at(i) > 0) sizes.push_back(size_at(i));
  }
  const auto median = sizes.begin() + std::ssize(sizes) / 2;
  std::ranges::nth_element(sizes, median);
  const double absolute =
      tolerance.absolute.value_or(sizes.empty() ? 0 : tolerance.relative * *median);
  std::vector<float> tolerances(answer.size());
  for (size_t i = 0; i < tolerances.size(); ++i)
    tolerances[i] =
        static_cast<float>(std::min<double>(absolute + tolerance.relative * size_at(i), FLT_MAX));
  return tolerances;
}

}  // namespace

fb::CaseT OracleCase(const Operation& operation, const Tensors& given, const Tensors& answers,
                     Blobs& blobs) {
  const Oracle& oracle = *operation.oracle();
  fb::CaseT test_case{.name = given.empty() ? "the kernel's inputs" : "the given inputs"};
  for (const auto& [name, own] : oracle.inputs) {
    const Tensor& input = given.contains(name) ? given.at(name) : own;
    test_case.sources.push_back({.buffer = name, .blob = AddBlob(input.bytes, blobs)});
  }
  for (const Operand& output : operation.Outputs()) {
    fb::ExpectationT& expectation = test_case.expectations.emplace_back(fb::ExpectationT{
        .buffer = output.name, .shape = output.shape, .element = ToWire(output.element)});
    if (!answers.contains(output.name)) continue;
    const Tensor& answer = answers.at(output.name);
    expectation.values_blob = AddBlob(answer.bytes, blobs);
    expectation.tolerances_blob =
        AddBlob(BytesOf(TolerancesOf(answer, oracle.tolerances.at(output.name))), blobs);
  }
  return test_case;
}

std::vector<fb::CaseT> TestCases(const Operation& operation, Accuracy accuracy, Blobs& blobs) {
  std::vector<fb::CaseT> cases;
  for (const TestVector& vector : operation.MakeTestVectors())
    cases.push_back(MakeCase(operation, vector, vector.compute_expected(accuracy), blobs));
  return cases;
}

fb::CaseT UserCase(const Operation& operation, Accuracy accuracy, const Tensors& given,
                   Blobs& blobs) {
  TestVector vector{"the given inputs", operation.MakeTestVectors().back().patterns};
  for (const Operand& input : operation.Inputs()) {
    if (input.shape.empty()) vector.patterns[input.name] = {.scale = 0};
  }
  const Tensors inputs = GenerateInputs(operation.Inputs(), vector.patterns, given);
  const Expected expected{operation.Reference(inputs), operation.Tolerances(inputs, accuracy)};
  fb::CaseT test_case = MakeCase(operation, vector, expected, blobs);
  for (fb::SourceT& source : test_case.sources) {
    if (given.contains(source.buffer)) source.blob = AddBlob(given.at(source.buffer).bytes, blobs);
  }
  return test_case;
}

}  // namespace tiletune
