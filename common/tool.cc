#include "common/tool.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>

#include "common/clock.h"
#include "common/interrupt.h"
#include "common/text.h"

namespace tiletune {
namespace {

constexpr double kStallSeconds = 60;
constexpr double kExitSeconds = 1;
constexpr size_t kMaxComplaintLines = 3;

bool Await(int socket, int16_t event, double seconds) {
  pollfd watched{.fd = socket, .events = event};
  for (const Stopwatch waited; socket >= 0; ThrowIfInterrupted()) {
    if (poll(&watched, 1, 50) == 1) return true;
    if (waited.Seconds() >= seconds) break;
  }
  return false;
}

std::string LastLines(const std::string& text) {
  std::vector<std::string> lines;
  for (const std::string& line : Split(text, '\n')) {
    if (!Trim(line).empty()) lines.emplace_back(Trim(line));
  }
  return Join(std::span(lines).last(std::min(lines.size(), kMaxComplaintLines)), " ");
}

}  // namespace

Tool::Tool(std::vector<std::string> command)
    : errors_(memfd_create("errors", MFD_CLOEXEC)),
      child_(std::move(command), ChildProcess::Foreign{errors_.get()}) {}

bool Tool::Say(std::string_view bytes) {
  const int socket = child_.channel().socket();
  while (!bytes.empty() && Await(socket, POLLOUT, kStallSeconds)) {
    ThrowIfInterrupted();
    const ssize_t count = send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (count < 0 && errno != EAGAIN) break;
    if (count > 0) bytes.remove_prefix(count);
  }
  return bytes.empty();
}

std::optional<std::string> Tool::ReadUpTo(std::string_view mark, double seconds) {
  const Stopwatch waited;
  while (const std::optional<char> byte = ReadByte(seconds - waited.Seconds())) {
    if (*byte == '\n' && unread_.ends_with(mark)) {
      unread_.resize(unread_.size() - mark.size());
      return std::exchange(unread_, "");
    }
    if (*byte != '\r') unread_ += *byte;  // Old phones end lines as a terminal does.
  }
  return std::nullopt;
}

Tool::Ending Tool::Finish(double seconds) {
  ReadRest(seconds);
  std::erase(unread_, '\r');
  return End();
}

Tool::Ending Tool::FinishBinary(double seconds) {
  ReadRest(seconds);
  return End();
}

void Tool::ReadRest(double seconds) {
  const int socket = child_.channel().socket();
  std::array<char, 1 << 14> chunk{};
  for (const Stopwatch waited;
       waited.Seconds() < seconds && Await(socket, POLLIN, seconds - waited.Seconds());) {
    const ssize_t count = read(socket, chunk.data(), chunk.size());
    if (count <= 0) return;
    unread_.append(chunk.data(), count);
  }
}

Tool::Ending Tool::End() {
  const ChildProcess::Ending ending = child_.Finish(kExitSeconds);
  ThrowIfInterrupted();  // Ctrl-C reaches the tool too, and that is no fault of the device.
  lseek(errors_.get(), 0, SEEK_SET);
  const std::string errors = ReadToEnd(errors_.get()).value_or("");
  std::string complaint = LastLines(errors);
  if (complaint.empty()) complaint = LastLines(unread_);
  if (complaint.empty())
    complaint = ending.lingered ? "it did not answer" : "it " + ending.description;
  return {ending.succeeded, std::exchange(unread_, ""), complaint, errors,
          ending.was_killed && !ending.lingered};
}

std::optional<char> Tool::ReadByte(double seconds_left) {
  const int socket = child_.channel().socket();
  char byte = 0;
  if (seconds_left <= 0 || !Await(socket, POLLIN, seconds_left) || read(socket, &byte, 1) != 1)
    return std::nullopt;
  return byte;
}

std::optional<std::string> FindProgram(const std::string& name,
                                       std::vector<std::string> other_folders) {
  const char* const path = std::getenv("PATH");
  std::vector<std::string> folders = Split(path == nullptr ? "/usr/bin" : path, ':');
  std::ranges::move(other_folders, std::back_inserter(folders));
  for (const std::filesystem::path folder : folders) {
    std::error_code ignored;
    if (is_regular_file(folder / name, ignored) && access((folder / name).c_str(), X_OK) == 0) {
      return absolute(folder / name);
    }
  }
  return std::nullopt;
}

}  // namespace tiletune
