#include "tests/support/lavapipe.h"

#include <cstdlib>

namespace tiletune {

Lavapipe::Lavapipe(const std::string& quirk) {
  unsetenv("VK_DRIVER_FILES");
  if (const char* driver = std::getenv("TILETUNE_TEST_DRIVER"); driver && quirk.empty()) {
    Set("VK_ICD_FILENAMES", driver);
    return;
  }
  Set("VK_ICD_FILENAMES", quirk.empty() ? LAVAPIPE_MANIFEST : QUIRKY_MANIFEST);
  Set("TILETUNE_TEST_QUIRK", quirk);
  Set("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation");
  Set("VK_LAYER_ENABLES", "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT");
  // Or the layers would leave a file behind.
  Set("VK_LAYER_DISABLES", "VK_VALIDATION_FEATURE_DISABLE_SHADER_VALIDATION_CACHE_EXT");
}

Lavapipe::~Lavapipe() {
  for (const std::string& variable : variables_) unsetenv(variable.c_str());
}

void Lavapipe::Set(const std::string& variable, const std::string& value) {
  variables_.insert(variable);
  setenv(variable.c_str(), value.c_str(), 1);
}

}  // namespace tiletune
