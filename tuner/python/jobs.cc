#include "tuner/python/jobs.h"

#include "tuner/api/model/agent_session.h"
#include "tuner/options/jobs.h"

namespace tiletune::python {
namespace {

using api::Json;
using Work = std::function<Json(const Keywords&, Job&)>;

template <typename Options, typename Body>
Work Define(opt::OptionList (*declare)(Options&), Body body) {
  return [=](const Keywords& keywords, Job& job) {
    Options options;
    Apply(keywords, declare(options));
    return body(options, job);
  };
}

// For the usual job, which takes its options and a context.
template <typename Options, typename Function>
Work Plain(opt::OptionList (*declare)(Options&), Function function) {
  return Define(declare, [=](const Options& options, Job& job) {
    const auto result = function(options, job.context());
    if constexpr (requires { api::ToJson(options, result); }) {
      return api::ToJson(options, result);
    } else {
      return api::ToJson(result);
    }
  });
}

Json Devices(const api::DevicesOptions& options, Job& job) {
  return ListDevices(options, job.context());
}

Json Best(const api::BestOptions& options, Job& job) {
  return options.baseline.empty() ? ToJson(options, api::Best(options, job.context()))
                                  : ToJson(CompareWithBaseline(options, job.context()));
}

Json Link(const api::LinkOptions& options, Job& /*job*/) {
  return ToJson(options, LinkPackages(options));
}

Json Info(const std::string& package, Job& /*job*/) { return api::DescribePackage(package); }

Json Describe(const api::DescribeOptions& options, Job& /*job*/) {
  return options.from.empty() ? ExtractDescriptions(options) : Json(ReplaceDescriptions(options));
}

// A request has "keep", or the inputs' "shapes" and their bytes. So has the answer, for the
// outputs.
void Answer(const Message& request, api::AgentSession& session, Job& job) {
  if (request.json.contains("keep")) {
    session.CutState(request.json["keep"]);
    return job.Post("result", {});
  }
  const fb::ModelT& model = session.build().model;
  Tensors inputs;
  for (size_t i = 0, offset = 0; const fb::PortT& port : model.inputs) {
    Tensor& input = inputs[port.name] = {ElementOf(port), request.json["shapes"][i++]};
    input.bytes = request.bytes.substr(offset, input.size() * TraitsOf(input.element).bytes);
    offset += input.bytes.size();
  }
  const Tensors outputs = session.Run(inputs);
  Json shapes = Json::array();
  std::string bytes;
  for (const fb::PortT& port : model.outputs) {
    shapes.push_back(outputs.at(port.name).shape);
    bytes += outputs.at(port.name).bytes;
  }
  job.Post("result", shapes, std::move(bytes));
}

// It answers requests until it is stopped.
Json Session(const api::PackageOptions& options, Job& job) {
  api::AgentSession session(options, job.context());
  Json interface = api::DescribeInterface(session.build());
  interface["device"] = api::Describe(session.devices());
  job.Post("result", interface);
  while (true) {
    try {
      Answer(job.AwaitRequest(), session, job);
    } catch (const InputError& error) {
      job.Post("input_error", error.what());
    }
  }
}

}  // namespace

Json RunJob(const std::string& name, const Keywords& keywords, Job& job) {
  const std::map<std::string, Work> jobs = {{"devices", Define(opt::ForDevices, Devices)},
                                            {"tune", Plain(opt::ForTune, api::Tune)},
                                            {"best", Define(opt::ForBest, Best)},
                                            {"export", Plain(opt::ForExport, api::Export)},
                                            {"report", Plain(opt::ForReport, api::WriteReport)},
                                            {"stats", Plain(opt::ForStats, api::MeasureModel)},
                                            {"convert", Plain(opt::ForConvert, api::ConvertModel)},
                                            {"edit", Plain(opt::ForEdit, api::EditModel)},
                                            {"compile", Plain(opt::ForCompile, api::Compile)},
                                            {"link", Define(opt::ForLink, Link)},
                                            {"info", Define(opt::ForInfo, Info)},
                                            {"describe", Define(opt::ForDescribe, Describe)},
                                            {"run", Plain(opt::ForModelRun, api::RunModel)},
                                            {"profile", Plain(opt::ForProfile, api::ProfileModel)},
                                            {"session", Define(opt::ForSession, Session)}};
  return jobs.at(name)(keywords, job);
}

}  // namespace tiletune::python
