#pragma once

#include <google/protobuf/message.h>

namespace tiletune::fuzz {

// Changes, adds or drops one field, at any depth, and leaves the message well formed.
void MutateMessage(google::protobuf::Message& message, unsigned seed);

}  // namespace tiletune::fuzz
