#include "tuner/model/graph/decisions.h"

#include <algorithm>

namespace tiletune::model {

size_t Decisions::Decide(const std::string& site, const Question& question) {
  const std::vector<std::string>& options = question.options;
  if (options.size() < 2) return 0;
  questions_.try_emplace(site, question).first->second.labels.merge(std::set(question.labels));
  const auto answer = answers_.find(site);
  if (answer == answers_.end()) return 0;
  const auto option = std::find(options.begin() + 1, options.end(), answer->second);
  if (option == options.end()) return 0;
  taken_.insert(*answer);
  return option - options.begin();
}

}  // namespace tiletune::model
