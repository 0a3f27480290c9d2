// The choices that compiling leaves to measurement. Whoever has one asks here, and gets the answer
// that was measured, or else the usual one. The questions are kept, for a search to go through.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace tiletune::model {

// They are settled in this order, as each kind changes what the later ones ask.
enum class Topic : uint8_t { kForm, kFusion, kStrips, kKernel };

struct Question {
  Topic topic = Topic::kForm;
  // The usual one comes first.
  std::vector<std::string> options;
  // Of the steps whose time it changes: their nodes, or the site of their kernel.
  std::set<std::string> labels;
};

// Options, by site. Layers that are alike have one site.
using Answers = std::map<std::string, std::string>;

class Decisions {
 public:
  explicit Decisions(Answers answers = {}) : answers_(std::move(answers)) {}

  // Returns the option's index. An answer that is no longer among them counts for nothing.
  size_t Decide(const std::string& site, const Question& question);

  const std::map<std::string, Question>& questions() const { return questions_; }
  // The answers that were used, but for the usual ones.
  const Answers& taken() const { return taken_; }

 private:
  Answers answers_;
  Answers taken_;
  std::map<std::string, Question> questions_;
};

}  // namespace tiletune::model
