#include "kernels/ops/serial/serial.h"

#include "common/error.h"

namespace tiletune {

Generator SerialOperation::OnCpu(const Target& target, bool /*has_cold_weights*/) const {
  const auto suggest = [](const Config& given, size_t /*count*/, const IsAllowed& /*allows*/) {
    return std::vector<Config>{given};
  };
  return {.space = {.suggest = suggest},
          .generate = [this, target](const Config&) { return Generate(target, sizes()); },
          .generate_open = [this, target](const Config&,
                                          const Sizes& open) { return Generate(target, open); }};
}

Generator SerialOperation::OnVulkan(const Target& /*target*/) const {
  throw InputError("it works through its values in order, which is slow on a GPU");
}

int64_t ParseCount(const Keys& keys, const std::string& key) { return std::stoll(keys.at(key)); }

Element ParseElement(std::string_view name) {
  auto element = Element::kF32;
  while (TraitsOf(element).name != name)
    element = static_cast<Element>(static_cast<int>(element) + 1);
  return element;
}

}  // namespace tiletune
