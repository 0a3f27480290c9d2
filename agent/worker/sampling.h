// Devices drift, so programs take turns: whatever slows one sample slows its neighbours too.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "proto/job.h"

namespace tiletune {

struct Contender {
  // Makes that many calls and returns the seconds that each took.
  std::function<double(int64_t calls)> run;
  // From an earlier run, or 0.
  double known_seconds = 0;
  // Of a call that this job has just made, on other buffers, or 0.
  double checked_seconds = 0;
};

// A clock that runs only while this thread is kept off its core.
using LostTime = std::function<double()>;
double SecondsOffCore();

// The seconds of a call, by contender and round. With `lost_time`, a sample that another program
// disturbed is taken again.
std::vector<std::vector<double>> SampleInTurns(std::span<const Contender> contenders,
                                               const fb::TimingT& timing,
                                               const LostTime& lost_time = nullptr);

}  // namespace tiletune
