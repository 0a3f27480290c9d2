#include "tuner/api/model/agent_session.h"

#include "common/interrupt.h"
#include "tuner/api/tensor_files.h"

namespace tiletune::api {
namespace {

PackageRunner OpenOnAgent(const PackageOptions& options, const PackageFile& file,
                          const Context& context) {
  const InterruptScope scope(context.cancel);
  const std::vector<PackagedModel> builds = file.Builds(options.name, options.build);
  // Only the copy gets a state of the usual size. The session's own starts empty.
  std::vector<PackagedModel> copy = {builds.front()};
  return {options, builds, WithStandIns({}, SizeBuilds(copy, {}).model), context};
}

model::ModelBench& AwaitAgent(PackageRunner& runner, const Context& context) {
  const InterruptScope scope(context.cancel);
  return runner.AwaitUse();
}

}  // namespace

AgentSession::AgentSession(const PackageOptions& options, const Context& context)
    : context_(context),
      file_(options.package),
      runner_(OpenOnAgent(options, file_, context)),
      bench_(AwaitAgent(runner_, context)) {}

Tensors AgentSession::Run(const Tensors& inputs) {
  const InterruptScope scope(context_.cancel);
  try {
    if (stream_) return std::move(stream_->Run({&inputs, 1}).front());
  } catch (const JobError&) {
    if (!runner_.MayLoseModel()) throw;
  }
  return std::move(stream_.emplace(bench_).Run({&inputs, 1}).front());
}

void AgentSession::CutState(int64_t length) {
  const InterruptScope scope(context_.cancel);
  if (!stream_ || runner_.MayLoseModel()) stream_.emplace(bench_);
  stream_->CutState(length);
}

}  // namespace tiletune::api
