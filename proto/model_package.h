// A package that holds a compiled model; see package.fbs.
#pragma once

#include <string>
#include <string_view>

#include "common/tensor.h"
#include "proto/package_generated.h"
#include "proto/program.h"

namespace tiletune {

inline constexpr size_t kConstantAlignment = 64;

struct PackagedModel {
  std::string name;
  Program program;
  fb::ModelT model;
  // Where they were read from, or are to be written from.
  std::string_view constants;
};

std::string WriteModelPackage(const PackagedModel& model);

// The bytes are aligned to 8. `name` may be null if there is one model. Throws InputError unless
// the package is whole and of a known version.
PackagedModel ReadModelPackage(std::string_view bytes, const char* name = nullptr);

// Why a run has ended with a status other than 0.
std::string DescribeStatus(const fb::ModelT& model, int status);

inline Element ElementOf(const fb::PortT& port) { return static_cast<Element>(port.element); }

inline size_t BytesIn(const fb::PortT& port) {
  return ElementCount(port.shape) * TraitsOf(ElementOf(port)).bytes;
}

}  // namespace tiletune
