#include "tests/support/shell.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "common/clock.h"
#include "common/error.h"
#include "common/files.h"
#include "common/hash.h"
#include "common/text.h"
#include "tests/support/catch.h"
#include "tuner/log/database.h"

namespace tiletune {

namespace fs = std::filesystem;

Sandbox::Sandbox()
    : previous_(fs::current_path()),
      path_(fs::canonical(P_tmpdir) / ("tiletune-test-" + RandomId())) {
  fs::create_directory(path_);
  fs::current_path(path_);
  setenv("TMPDIR", path_.c_str(), 1);
  unsetenv("TILETUNE_DB");
}

Sandbox::~Sandbox() {
  std::error_code ignored;
  fs::current_path(previous_, ignored);
  fs::remove_all(path_, ignored);
  unsetenv("TMPDIR");
}

Words Sandbox::Files() const {
  Words files;
  for (const auto& file : fs::recursive_directory_iterator(path_)) {
    files.push_back(file.path().lexically_relative(path_));
  }
  std::ranges::sort(files);
  return files;
}

std::vector<pid_t> Sandbox::Processes() const {
  std::vector<pid_t> processes;
  for (const auto& found : fs::directory_iterator("/proc")) {
    const fs::path& entry = found.path();
    const auto pid = static_cast<pid_t>(ParseInteger(entry.filename().string()).value_or(getpid()));
    std::error_code ignored;
    if (pid != getpid() && fs::read_symlink(entry / "cwd", ignored) == path_)
      processes.push_back(pid);
  }
  return processes;
}

Process::Process(Words command, bool terminal)
    : out_(memfd_create("out", MFD_CLOEXEC)),
      err_(terminal ? posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC)
                    : memfd_create("err", MFD_CLOEXEC)),
      terminal_(terminal) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, out_, STDOUT_FILENO);
  if (terminal) {
    unlockpt(err_);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, ptsname(err_), O_WRONLY | O_NOCTTY,
                                     0);
  } else {
    posix_spawn_file_actions_adddup2(&actions, err_, STDERR_FILENO);
  }
  std::vector<char*> argv;
  for (std::string& word : command) argv.push_back(word.data());
  argv.push_back(nullptr);
  const int error = posix_spawnp(&pid_, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw JobError("cannot start {}", command[0]);
}

Process::~Process() {
  if (pid_ > 0) {
    Signal(SIGKILL);
    waitpid(pid_, nullptr, 0);
  }
  close(out_);
  close(err_);
}

void Process::Signal(int signal) const { kill(pid_, signal); }

Finished Process::Wait() {
  Finished finished;
  // A terminal holds little, and ends with an error when its last writer has gone.
  for (char c = 0; terminal_ && read(err_, &c, 1) == 1;) finished.err += c;
  int status = 0;
  waitpid(std::exchange(pid_, 0), &status, 0);
  finished.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  finished.out = ReadFile(fmt::format("/proc/self/fd/{}", out_));
  if (!terminal_) finished.err = Errors();
  return finished;
}

std::string Process::Errors() const { return ReadFile(fmt::format("/proc/self/fd/{}", err_)); }

void Process::WaitUntilItSays(const std::string& text) const {
  INFO("waiting for '" << text << "'");
  WaitUntil([&] { return Errors().find(text) != std::string::npos; });
}

std::string BuiltProgram(const std::string& name) { return SiblingProgram(name); }

Words TiletuneCommand(const std::string& line, const Words& more) {
  Words command = Split(line, ' ');
  std::erase(command, "");
  command.insert(command.begin(), BuiltProgram("tiletune"));
  command.insert(command.end(), more.begin(), more.end());
  return command;
}

Finished Tiletune(const std::string& line, const Words& more) {
  return Process(TiletuneCommand(line, more)).Wait();
}

nlohmann::json TiletuneJson(const std::string& line, const Words& more) {
  return nlohmann::json::parse(Succeed(TiletuneCommand(line + " --json", more)));
}

std::string Succeed(const Words& command) {
  const Finished finished = Process(command).Wait();
  INFO(Join(command, " ") << "\n" << finished.out << finished.err);
  REQUIRE(finished.status == 0);
  return finished.out;
}

void WaitUntil(const std::function<bool()>& condition) {
  for (const Stopwatch waited; !condition();) {
    if (waited.Seconds() > 60) FAIL("the condition never held");
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

Words Sql(const std::string& query, const std::string& log) {
  Words values;
  Database(log, Database::Access::kReadWrite).Query(query, {}, [&](const SqlRow& row) {
    values.push_back(row.Text("x"));
  });
  return values;
}

nlohmann::json BestTimes(const std::string& arguments) {
  nlohmann::json best = TiletuneJson(arguments.empty() ? "best" : "best " + arguments);
  for (nlohmann::json& row : best["results"]) CHECK(row.erase("out_of_date") == 1);
  return best;
}

size_t LoggedTrials() {
  // The view appears with the first transaction, and is only then worth asking for.
  return std::filesystem::exists("tiletune.db-wal") &&
                 !Sql("SELECT 1 AS x FROM sqlite_schema").empty()
             ? Sql("SELECT config AS x FROM trials").size()
             : 0;
}

Variable::Variable(std::string name, const std::string& value) : name_(std::move(name)) {
  if (const char* before = std::getenv(name_.c_str())) before_ = before;
  setenv(name_.c_str(), value.c_str(), 1);
}

Variable::~Variable() {
  before_ ? setenv(name_.c_str(), before_->c_str(), 1) : unsetenv(name_.c_str());
}

namespace {

Words AgentCommand(const std::string& state, const Words& options, Words command) {
  fs::remove(state + "/agent.json");
  if (std::ranges::count(options, "--listen") == 0)
    command.insert(command.end(), {"--listen", "127.0.0.1:0"});
  command.insert(command.end(), {"--state", state});
  command.insert(command.end(), options.begin(), options.end());
  return command;
}

}  // namespace

ListeningAgent::ListeningAgent(const std::string& state, const Words& options, const Words& program)
    : pairing_file(state + "/agent.json"), process(AgentCommand(state, options, program)) {
  WaitUntil([&] { return fs::exists(pairing_file); });
  address = nlohmann::json::parse(ReadFile(pairing_file)).at("address");
}

}  // namespace tiletune
