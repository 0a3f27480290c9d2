#include "tuner/log/decisions.h"

#include <nlohmann/json.hpp>

#include "common/hash.h"

namespace tiletune {

void AppendDecisions(Log& log, const GraphOnDevice& key, const DecisionRecord& record) {
  const Target& target = key.device.target;
  log.database().Execute(
      "INSERT INTO decisions (id, graph, model, fingerprint, threads, isa, answers, seconds, "
      "untuned_seconds) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
      {RandomId(), key.graph, record.model, key.device.fingerprint, target.threads, target.isa.name,
       nlohmann::json(record.answers).dump(), record.seconds, record.untuned_seconds});
}

std::map<std::string, std::string> FindAnswers(const Log& log, const GraphOnDevice& key) {
  const Target& target = key.device.target;
  std::map<std::string, std::string> answers;
  log.database().Query(
      "SELECT answer.key AS site, CAST(answer.value AS TEXT) AS choice FROM json_each((SELECT "
      "answers FROM decisions "
      "WHERE (graph, fingerprint, threads, isa) = (?, ?, ?, ?) AND json_valid(answers) "
      "ORDER BY measured_at DESC, id LIMIT 1)) answer",
      {key.graph, key.device.fingerprint, target.threads, target.isa.name},
      [&](const SqlRow& row) { answers[row.Text("site")] = row.Text("choice"); });
  return answers;
}

}  // namespace tiletune
