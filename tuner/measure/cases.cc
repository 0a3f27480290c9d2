#include "tuner/measure/cases.h"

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

}  // namespace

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
