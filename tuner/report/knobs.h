#pragma once

#include <map>
#include <string>
#include <string_view>

namespace tiletune {

// By knob, from 0 to 1.
using KnobShares = std::map<std::string, double>;

// The share of the variation among a search's times that each knob's value explains by itself,
// less what chance would give a knob with so many values. Statisticians call it omega squared.
class KnobWeigher {
 public:
  void Add(std::string_view config, double cost);

  // Empty if there are too few trials to tell. A knob that never changed is left out.
  KnobShares Shares() const;

 private:
  // Of the logarithms of costs.
  struct Sums {
    double count = 0;
    double sum = 0;
  };

  Sums all_;
  double squares_ = 0;
  // By "knob=value".
  std::map<std::string, Sums, std::less<>> settings_;
};

}  // namespace tiletune
