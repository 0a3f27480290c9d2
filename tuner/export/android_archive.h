// An .aar file, which Gradle takes as it is: the Java classes, a native library for each ABI, and
// the weights as an asset.
#pragma once

#include "tuner/export/model_library.h"

namespace tiletune {

// Throws InputError.
void CheckJavaPackage(const std::string& package);

// Each model's classes have a package of their own, so that an app can hold several.
void WriteAndroidArchive(const ModelLibrary& library, const std::string& java_package,
                         const Sink& sink);

}  // namespace tiletune
