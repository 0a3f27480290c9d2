// A model that a client holds open, so that each run finds the state that the last one left.
#pragma once

#include "agent/worker/instance.h"

namespace tiletune {

class Stream {
 public:
  // `fed` are the inputs that each run brings.
  Stream(std::string id, std::shared_ptr<Instance> instance, std::set<std::string> fed)
      : id_(std::move(id)), instance_(std::move(instance)), fed_(std::move(fed)) {}

  const std::string& id() const { return id_; }

  // `call` runs the instance once. A run that fails ends the request, and leaves the state as it
  // was before that run.
  Report Serve(const fb::StreamT& request, std::string_view inputs,
               const std::function<void(Instance&)>& call);

 private:
  Executable& host() const { return *instance_->loaded().host(); }
  size_t BytesInUse(const fb::BufferT& buffer) const {
    return host().sizes().CountOf(buffer.count, buffer.bytes);
  }
  void Cut(int64_t length) const;
  void Feed(std::span<const fb::Given> given, std::string_view& inputs) const;
  void Collect(Report& report) const;

  const std::string id_;
  const std::shared_ptr<Instance> instance_;
  const std::set<std::string> fed_;
};

}  // namespace tiletune
