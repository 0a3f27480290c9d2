// Running the real programs, as a user would.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

namespace tiletune {

using Words = std::vector<std::string>;

// An empty folder that is the working directory, and $TMPDIR, for as long as it lives.
class Sandbox {
 public:
  Sandbox();
  Sandbox(const Sandbox&) = delete;
  ~Sandbox();

  // Relative paths, sorted.
  Words Files() const;

  // The live processes that were started from here.
  std::vector<pid_t> Processes() const;

 private:
  std::filesystem::path previous_;
  std::filesystem::path path_;
};

struct Finished {
  // 128 and the signal's number, if one ended it.
  int status = 0;
  std::string out;
  std::string err;

  nlohmann::json Json() const { return nlohmann::json::parse(out); }
};

class Process {
 public:
  // With `terminal`, standard error is a pseudo-terminal.
  explicit Process(Words command, bool terminal = false);
  Process(const Process&) = delete;
  ~Process();

  void Signal(int signal) const;
  Finished Wait();

  // So far, if it is not a terminal.
  std::string Errors() const;
  void WaitUntilItSays(const std::string& text) const;

 private:
  pid_t pid_ = 0;
  int out_;
  int err_;
  bool terminal_;
};

std::string BuiltProgram(const std::string& name);

// `line` is split at spaces, and `more` is added as it is.
Words TiletuneCommand(const std::string& line, const Words& more = {});
Finished Tiletune(const std::string& line, const Words& more = {});

// Adds --json, and requires success.
nlohmann::json TiletuneJson(const std::string& line, const Words& more = {});

// What `best` says with these arguments, but for whether each result is out of date.
nlohmann::json BestTimes(const std::string& arguments = "");

// Requires success, and returns the standard output.
std::string Succeed(const Words& command);

// Fails the test if a minute passes first.
void WaitUntil(const std::function<bool()>& condition);

// Every value of the query's column `x`.
Words Sql(const std::string& query, const std::string& log = "tiletune.db");

// Of tiletune.db, which need not exist yet.
size_t LoggedTrials();

// Sets a variable of the environment for as long as it lives.
class Variable {
 public:
  Variable(std::string name, const std::string& value);
  Variable(const Variable&) = delete;
  ~Variable();

 private:
  std::string name_;
  std::optional<std::string> before_;
};

// A tiletune-agent on a free loopback port.
class ListeningAgent {
 public:
  // `program` may be an emulator's command. The options may give another --listen.
  explicit ListeningAgent(const std::string& state, const Words& options = {},
                          const Words& program = {BuiltProgram("tiletune-agent")});

  std::string pairing_file;
  std::string address;
  Process process;
};

}  // namespace tiletune
