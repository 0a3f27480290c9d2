#include "common/channel.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdint>
#include <latch>
#include <memory>
#include <thread>

#include "common/error.h"

namespace tiletune {
namespace {

struct Header {
  // Tells a message from bytes that a wild kernel wrote to the socket.
  static constexpr uint64_t kMagic = 0x656e7574656c6974;
  uint64_t magic = kMagic;
  uint64_t size = 0;
};

bool SendAll(int socket, const void* bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    const ssize_t count =
        send(socket, static_cast<const char*>(bytes) + done, size - done, MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) done += count;
  }
  return true;
}

bool ReceiveAll(int socket, void* bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    const ssize_t count = recv(socket, static_cast<char*>(bytes) + done, size - done, 0);
    if (count == 0 || (count < 0 && errno != EINTR)) return false;
    if (count > 0) done += count;
  }
  return true;
}

}  // namespace

Channel Channel::ToParent() {
  struct stat status{};
  if (fstat(kParentDescriptor, &status) != 0 || !S_ISSOCK(status.st_mode)) {
    throw InputError("only tiletune itself starts a program in this way; see --help");
  }
  // PR_SET_PDEATHSIG will not do: it fires when the thread that started us ends.
  const auto watching = std::make_shared<std::latch>(1);
  std::thread([watching, lifeline = fcntl(kParentDescriptor, F_DUPFD_CLOEXEC, 0)] {
    watching->count_down();
    pollfd hang_up{.fd = lifeline, .events = POLLRDHUP};
    while (poll(&hang_up, 1, -1) != 1) {
    }
    // What we have started goes too. There is no such group unless we lead it.
    std::signal(SIGHUP, SIG_IGN);
    kill(-getpid(), SIGHUP);
    _exit(0);
  }).detach();
  watching->wait();
  return Channel(Descriptor(kParentDescriptor));
}

bool Channel::Send(std::string_view message) const {
  const Header header{.size = message.size()};
  return SendAll(socket_.get(), &header, sizeof header) &&
         SendAll(socket_.get(), message.data(), message.size());
}

std::optional<std::string> Channel::Receive() const {
  Header header;
  if (!ReceiveAll(socket_.get(), &header, sizeof header) || header.magic != Header::kMagic) {
    return std::nullopt;
  }
  std::string message(header.size, '\0');
  if (!ReceiveAll(socket_.get(), message.data(), message.size())) return std::nullopt;
  return message;
}

void Channel::LimitStalls(int seconds) const {
  const timeval limit{.tv_sec = seconds};
  for (const int direction : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    setsockopt(socket_.get(), SOL_SOCKET, direction, &limit, sizeof limit);
  }
}

bool Channel::Wait(double seconds) const {
  pollfd readable{.fd = socket_.get(), .events = POLLIN};
  return poll(&readable, 1, static_cast<int>(seconds * 1000)) == 1;
}

}  // namespace tiletune
