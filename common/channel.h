// Whole messages between a parent and its child, over a socket pair.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/files.h"

namespace tiletune {

// The descriptor on which a child finds its end of the pair.
inline constexpr int kParentDescriptor = 3;

class Channel {
 public:
  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

  // The child's end. The process exits as soon as the parent closes its own, even by `kill -9`
  // and even if the child is in an endless loop. Throws InputError if there is no parent.
  static Channel ToParent();

  // False when the peer has gone.
  bool Send(std::string_view message) const;

  // Empty when the peer has gone or has sent nonsense.
  std::optional<std::string> Receive() const;

  // True when Receive has something to report.
  bool Wait(double seconds) const;

  // From now on, a peer that stops for this long within a message counts as gone.
  void LimitStalls(int seconds) const;

  int socket() const { return socket_.get(); }

  // Hands the socket to another protocol.
  int Release() { return socket_.Release(); }

 private:
  Descriptor socket_;
};

}  // namespace tiletune
