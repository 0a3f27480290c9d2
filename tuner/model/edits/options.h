// An edit's KEY=VALUE list. Everything here throws InputError.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace tiletune::model {

class EditOptions {
 public:
  EditOptions(const std::string& text, const std::vector<std::string>& keys);

  bool Has(const std::string& key) const { return values_.contains(key); }
  bool Is(const std::string& key, const std::string& value) const;

  // The first is the usual one.
  std::string Choice(const std::string& key, const std::vector<std::string>& choices) const;

  // Joined by the separator. Empty if the key is absent.
  std::vector<int64_t> Integers(const std::string& key, int64_t least, int64_t most,
                                char separator = '/') const;
  std::optional<int64_t> Integer(const std::string& key, int64_t least, int64_t most) const;

  // One for each channel, for all of which one may stand.
  std::vector<double> Reals(const std::string& key, int64_t channels, double usual) const;

 private:
  std::map<std::string, std::string> values_;
};

}  // namespace tiletune::model
