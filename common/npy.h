// NumPy's .npy files, versions 1 to 3.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/tensor.h"

namespace tiletune {

// Takes either byte order, and Fortran order too. Throws InputError, naming the file, also if it
// holds another type than one that is asked for.
Tensor ParseNpy(std::string_view bytes, std::optional<Element> wanted, std::string_view file_name);

std::string FormatNpy(const Tensor& tensor);

// As NumPy prints it: "(3, 4)", "(5,)".
std::string FormatShape(const Shape& shape);

}  // namespace tiletune
