#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

namespace tiletune {

// What one job made and the next may want again, such as inputs and the incumbent's packed weights.
template <typename T>
class Residents {
 public:
  template <typename Make>
  std::shared_ptr<T> FindOrMake(const std::string& key, Make make) {
    std::shared_ptr<T>& entry = entries_[key];
    if (!entry) entry = make();
    return entry;
  }

  void KeepOnly(const std::set<std::string>& keys) {
    std::erase_if(entries_, [&](const auto& entry) { return !keys.contains(entry.first); });
  }

 private:
  std::map<std::string, std::shared_ptr<T>> entries_;
};

}  // namespace tiletune
