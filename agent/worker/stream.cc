#include "agent/worker/stream.h"

#include "common/error.h"

namespace tiletune {
namespace {

Report Refused(const Failure& failure, int32_t status, uint32_t runs) {
  Report report = FailedReport(failure, 0);
  report.failure->status = status;
  report.runs = runs;
  return report;
}

}  // namespace

Report Stream::Serve(const fb::StreamT& request, std::string_view inputs,
                     const std::function<void(Instance&)>& call) {
  Report report;
  try {
    if (request.keep >= 0) Cut(request.keep);
    for (; report.runs < request.runs; ++report.runs) {
      Feed(request.given, inputs);
      instance_->loaded().ForgetStatus();
      call(*instance_);
      if (instance_->status() != 0) break;
      Collect(report);
      TtAdvance(host().runner());
    }
  } catch (const InputError& error) {
    return Refused({Fault::kRejected, error.what()}, kRefusedRun, report.runs);
  }
  const std::optional<Failure> failure =
      request.runs > 0 ? instance_->FindMisconduct() : std::nullopt;
  if (!failure) return report;
  // The next run may start with a longer cache, and would find the rows that this one wrote.
  if (!host().sizes().has_run()) instance_->ClearState();
  return Refused(*failure, failure->fault == Fault::kCrash ? 0 : instance_->status(), report.runs);
}

void Stream::Cut(int64_t length) const {
  if (length > 0) return host().sizes().CutBack(length);
  host().sizes().Reset();
  instance_->ClearState();
}

void Stream::Feed(std::span<const fb::Given> given, std::string_view& inputs) const {
  SizeTable& sizes = host().sizes();
  sizes.CheckState();
  for (const fb::Given& one : given) {
    if (one.symbol() >= sizes.symbols().size()) throw InputError("malformed job: no such symbol");
    sizes.CheckGiven(one.symbol(), one.value());
  }
  for (const fb::Given& one : given) sizes.Set(one.symbol(), one.value());
  for (size_t i = 0; i < instance_->declared().size(); ++i) {
    const fb::BufferT& buffer = instance_->declared()[i];
    if (!fed_.contains(buffer.name)) continue;
    const size_t bytes = BytesInUse(buffer);
    if (bytes > inputs.size()) throw InputError("malformed job: a stream's inputs are cut short");
    instance_->buffer(i).Write(
        [&](std::span<std::byte> to) { std::memcpy(to.data(), inputs.data(), bytes); });
    inputs.remove_prefix(bytes);
  }
}

void Stream::Collect(Report& report) const {
  std::ranges::copy(host().sizes().symbols(), std::back_inserter(report.symbols));
  for (size_t i = 0; i < instance_->declared().size(); ++i) {
    const fb::BufferT& buffer = instance_->declared()[i];
    if (buffer.role != fb::Role::Output) continue;
    const auto* const first = reinterpret_cast<const uint8_t*>(instance_->buffer(i).Read().data());
    report.output.insert(report.output.end(), first, first + BytesInUse(buffer));
  }
}

}  // namespace tiletune
