#include "kernels/ops/serial/serial.h"

#include "common/error.h"

namespace tiletune {

Generator SerialOperation::OnCpu(const Target& target, bool /*has_cold_weights*/) const {
  const auto suggest = [](const Config& given, size_t /*count*/, const IsAllowed& /*allows*/) {
    return std::vector<Config>{given};
  };
  return {.space = {.suggest = suggest},
          .generate = [this, target](const Config&) { return Plan{.stages = {Generate(target)}}; }};
}

Generator SerialOperation::OnVulkan(const Target& /*target*/) const {
  throw InputError("it takes its values one after another, which a GPU does badly");
}

Element ParseElement(std::string_view name) {
  auto element = Element::kF32;
  while (TraitsOf(element).name != name)
    element = static_cast<Element>(static_cast<int>(element) + 1);
  return element;
}

}  // namespace tiletune
