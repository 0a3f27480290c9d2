#include "tuner/api/model/model_stream.h"

#include "proto/size_table.h"

namespace tiletune::model {
namespace {

// Of the tensors that travel with one job.
constexpr size_t kMaxBatchBytes = 16 << 20;

}  // namespace

std::vector<Tensors> ModelStream::Run(std::span<const Tensors> steps) {
  size_t bytes = 1;
  for (const auto* ports : {&package_.model.inputs, &package_.model.outputs}) {
    for (const fb::PortT& port : *ports) bytes += BytesIn(port);
  }
  std::vector<Tensors> outputs;
  while (outputs.size() < steps.size()) {
    const size_t runs =
        std::clamp<size_t>(kMaxBatchBytes / bytes, 1, steps.size() - outputs.size());
    std::string inputs;
    for (const Tensors& step : steps.subspan(outputs.size(), runs)) {
      for (const fb::PortT& port : package_.model.inputs) {
        Require(step.at(port.name).shape == steps.front().at(port.name).shape,
                "a stream's steps differ in shape");
        inputs += step.at(port.name).bytes;
      }
    }
    Report report =
        Submit({.runs = static_cast<uint32_t>(runs), .given = SymbolsOf(steps.front())}, inputs);
    const size_t done = outputs.size() + report.runs;
    try {
      Collect(ValueOrThrow(bench_.Interpret(std::move(report))), runs, outputs);
    } catch (const InputError& error) {
      if (steps.size() == 1) throw;
      throw InputError("at step {}, {}", done + 1, error.what());
    }
  }
  return outputs;
}

void ModelStream::CutState(int64_t length) {
  if (length < 0) throw InputError("the state cannot be cut back to {}; give 0 or more", length);
  ValueOrThrow(bench_.Interpret(Submit({.keep = length})));
}

// Only the first job brings the program.
Report ModelStream::Submit(fb::StreamT request, const std::string& inputs) {
  Job job = bench_.NewJob(package_);
  request.id = id_;
  request.is_new = !std::exchange(is_open_, true);
  if (request.is_new) {
    job.cases[0].expectations = {{}};
    for (const fb::PortT& port : package_.model.inputs) {
      std::erase_if(job.cases[0].sources, [&](const fb::SourceT& source) {
        return port.buffer >= 0 && source.buffer == package_.program.buffers[port.buffer].name;
      });
    }
  } else {
    job.programs.clear();
    job.cases.clear();
  }
  const size_t blobs = bench_.blobs_.size();
  if (!inputs.empty()) request.inputs_blob = bench_.AddBlob(inputs);
  const std::string spent = bench_.blobs_.size() > blobs ? request.inputs_blob : "";
  job.stream = std::make_unique<fb::StreamT>(std::move(request));
  Report report = bench_.agent_.Run(job, bench_.blobs_, bench_.weights_);
  bench_.blobs_.erase(spent);
  return report;
}

std::vector<fb::Given> ModelStream::SymbolsOf(const Tensors& inputs) const {
  std::vector<Shape> shapes;
  std::vector<fb::Given> given;
  for (const fb::PortT& port : package_.model.inputs) {
    const Shape& shape = shapes.emplace_back(inputs.at(port.name).shape);
    if (shape.size() != port.shape.size())
      throw InputError("'{}' has {} axes, but must have {}; change the array", port.name,
                       shape.size(), port.shape.size());
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (const std::optional<size_t> symbol = SymbolOf(package_.program, port, axis))
        given.emplace_back(*symbol, shape[axis]);
    }
  }
  SizeTable fresh(package_.program);
  TakeShapes(package_, shapes, fresh);
  return given;
}

void ModelStream::Collect(const Report& report, size_t runs, std::vector<Tensors>& outputs) const {
  const size_t symbols = package_.program.symbols.size();
  if (report.symbols.size() != runs * symbols) throw JobError("the agent left out the sizes");
  std::string_view rest = BytesOf(report.output);
  SizeTable table(package_.program);
  for (size_t run = 0; run < runs; ++run) {
    for (size_t i = 0; i < symbols; ++i) table.Set(i, report.symbols[run * symbols + i]);
    Tensors& of_run = outputs.emplace_back();
    for (fb::PortT port : package_.model.outputs) {
      FindShape(port, table, port.shape);
      if (rest.size() < BytesIn(port)) throw JobError("the agent left out an output");
      of_run[port.name] = {ElementOf(port), port.shape, std::string(rest.substr(0, BytesIn(port)))};
      rest.remove_prefix(BytesIn(port));
    }
  }
}

}  // namespace tiletune::model
