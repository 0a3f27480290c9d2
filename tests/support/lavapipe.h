#pragma once

#include <set>
#include <string>

namespace tiletune {

// While this lives, the programs that a test starts see one GPU, Mesa's software one, through the
// validation layers. The runtime turns any error of theirs into a failure. TILETUNE_TEST_DRIVER
// names the manifest of another driver, which runs without the layers, to test a real GPU.
class Lavapipe {
 public:
  // The quirks are those of quirky_driver.cc.
  explicit Lavapipe(const std::string& quirk = "");
  Lavapipe(const Lavapipe&) = delete;
  ~Lavapipe();

  void Set(const std::string& variable, const std::string& value);
  void RemoveDrivers() { Set("VK_ICD_FILENAMES", "/nonexistent.json"); }

 private:
  std::set<std::string> variables_;
};

}  // namespace tiletune
