#include "tuner/log/database.h"

#include <sqlite3.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <optional>

#include "common/files.h"
#include "common/interrupt.h"
#include "common/overloaded.h"
#include "common/text.h"

namespace tiletune {
namespace {

// Long enough for another program's merge of millions of trials.
constexpr int kBusySeconds = 600;
constexpr int kRetryMilliseconds = 5;
constexpr int kStepsBetweenLooks = 100'000;

int WaitForLock(void* /*context*/, int tries) {
  sqlite3_sleep(kRetryMilliseconds);
  return !WasInterrupted() && tries < kBusySeconds * 1000 / kRetryMilliseconds ? 1 : 0;
}

int OpenFlags(Database::Access access) {
  if (access == Database::Access::kReadWrite) return SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
  return access == Database::Access::kVisit ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY;
}

std::string ToUri(const std::string& path, Database::Access access) {
  if (path.empty()) return ":memory:";
  std::string uri = "file://";
  for (const unsigned char c : std::filesystem::absolute(path).string()) {
    uri += std::isalnum(c) != 0 || c == '/' ? std::string(1, static_cast<char>(c))
                                            : fmt::format("%{:02x}", c);
  }
  return access == Database::Access::kImmutable ? uri + "?immutable=1" : uri;
}

int Bind(sqlite3_stmt* statement, int index, const SqlValue& value) {
  return std::visit(Overloaded{
                        [&](std::nullptr_t) { return sqlite3_bind_null(statement, index); },
                        [&](int64_t x) { return sqlite3_bind_int64(statement, index, x); },
                        [&](double x) { return sqlite3_bind_double(statement, index, x); },
                        [&](std::string_view x) {
                          return sqlite3_bind_text64(statement, index, x.empty() ? "" : x.data(),
                                                     x.size(), SQLITE_STATIC, SQLITE_UTF8);
                        },
                    },
                    value);
}

// SQLite tries to read a file that it could not create, and keeps only that second error.
std::string WhyUnopened(const std::string& path, sqlite3* handle) {
  const int error = sqlite3_system_errno(handle);
  const std::filesystem::path folder = std::filesystem::path(path).parent_path() / ".";
  return std::strerror(error == ENOENT && access(folder.c_str(), W_OK) != 0 ? errno : error);
}

}  // namespace

bool IsOnNetwork(const std::string& path) {
  // NFS, SMB, CIFS, SMB2, AFS, Ceph, Lustre, GPFS, BeeGFS, 9P, VirtualBox's shared folders,
  // and FUSE, which may be sshfs.
  constexpr std::array<uint32_t, 12> kTypes = {0x6969,     0x517b,     0xff534d42, 0xfe534d42,
                                               0x5346414f, 0x00c36400, 0x0bd00bd0, 0x47504653,
                                               0x19830326, 0x01021997, 0x786f4256, 0x65735546};
  struct statfs system{};
  return statfs(path.c_str(), &system) == 0 &&
         std::ranges::count(kTypes, static_cast<uint32_t>(system.f_type)) > 0;
}

SqlRow::SqlRow(sqlite3_stmt* statement) : statement_(statement) {
  for (int i = 0; i < sqlite3_column_count(statement); ++i)
    columns_.emplace_back(sqlite3_column_name(statement, i));
}

SqlValue SqlRow::Value(std::string_view column) const {
  const int i = IndexOf(column);
  switch (sqlite3_column_type(statement_, i)) {
    case SQLITE_NULL: return nullptr;
    case SQLITE_INTEGER: return int64_t{sqlite3_column_int64(statement_, i)};
    case SQLITE_FLOAT: return sqlite3_column_double(statement_, i);
    default:
      const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement_, i));
      return std::string_view(text, sqlite3_column_bytes(statement_, i));
  }
}

bool SqlRow::IsNull(std::string_view column) const {
  return sqlite3_column_type(statement_, IndexOf(column)) == SQLITE_NULL;
}

std::string SqlRow::Text(std::string_view column) const {
  const unsigned char* text = sqlite3_column_text(statement_, IndexOf(column));
  return text == nullptr ? "" : reinterpret_cast<const char*>(text);
}

int64_t SqlRow::Integer(std::string_view column) const {
  return sqlite3_column_int64(statement_, IndexOf(column));
}

double SqlRow::Real(std::string_view column) const {
  return sqlite3_column_double(statement_, IndexOf(column));
}

int SqlRow::IndexOf(std::string_view column) const {
  const auto found = std::ranges::find(columns_, column);
  if (found == columns_.end()) ReportBug(fmt::format("a query has no column '{}'", column));
  return static_cast<int>(found - columns_.begin());
}

Database::Database(std::string path, Access access)
    : path_(std::move(path)), handle_(nullptr, sqlite3_close_v2) {
  sqlite3* handle = nullptr;
  const int status =
      sqlite3_open_v2(ToUri(path_, access).c_str(), &handle,
                      OpenFlags(access) | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, nullptr);
  handle_.reset(handle);
  Expect(status);
  sqlite3_busy_handler(handle, WaitForLock, nullptr);
  sqlite3_progress_handler(
      handle, kStepsBetweenLooks, [](void* /*context*/) { return WasInterrupted() ? 1 : 0; },
      nullptr);
  if (access == Access::kVisit) Execute("PRAGMA query_only = ON");
}

void Database::Query(std::string_view sql, std::initializer_list<SqlValue> values,
                     const std::function<void(const SqlRow&)>& each_row) const {
  Run(sql, values, each_row);
}

std::vector<std::string> Database::Texts(std::string_view sql,
                                         std::initializer_list<SqlValue> values) const {
  return Rows(sql, values, [](const SqlRow& row) { return row.Text(row.columns()[0]); });
}

int64_t Database::Number(std::string_view sql, std::initializer_list<SqlValue> values) const {
  std::optional<int64_t> number;
  Run(sql, values,
      [&](const SqlRow& row) { number = number.value_or(row.Integer(row.columns()[0])); });
  return number.value_or(0);
}

int64_t Database::Execute(std::string_view sql, std::initializer_list<SqlValue> values) {
  return Execute(sql, std::span(values));
}

int64_t Database::Execute(std::string_view sql, std::span<const SqlValue> values) {
  Run(sql, values, [](const SqlRow& /*row*/) {});
  return sqlite3_changes(handle_.get());
}

// A statement that throws is not kept, so none is ever left half run.
void Database::Run(std::string_view sql, std::span<const SqlValue> values,
                   const std::function<void(const SqlRow&)>& each_row) const {
  auto idle = statements_.find(sql);
  if (idle == statements_.end()) idle = statements_.emplace(sql, Prepare(sql)).first;
  Statement statement = idle->second ? std::move(idle->second) : Prepare(sql);
  for (int index = 1; const SqlValue& value : values) Expect(Bind(statement.get(), index++, value));
  int status = sqlite3_step(statement.get());
  for (const SqlRow row(statement.get()); status == SQLITE_ROW;
       status = sqlite3_step(statement.get()))
    each_row(row);
  Expect(status);
  sqlite3_reset(statement.get());
  idle->second = std::move(statement);
}

Database::Statement Database::Prepare(std::string_view sql) const {
  sqlite3_stmt* statement = nullptr;
  Expect(sqlite3_prepare_v2(handle_.get(), sql.data(), static_cast<int>(sql.size()), &statement,
                            nullptr));
  return {statement, sqlite3_finalize};
}

void Database::ExecuteScript(const std::string& sql) {
  Expect(sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

void Database::Transaction(const std::function<void()>& body) {
  Execute("BEGIN IMMEDIATE");
  try {
    body();
    Execute("COMMIT");
  } catch (...) {
    sqlite3_exec(handle_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

void Database::ChooseJournal() {
  // A write-ahead log's index is shared memory, which two machines cannot share.
  const bool has_wal = !IsOnNetwork(path_);
  // The switch does not wait for other connections as other statements do.
  const auto attempt = [&] {
    const char* const sql = has_wal ? "PRAGMA journal_mode = WAL" : "PRAGMA journal_mode = DELETE";
    return sqlite3_exec(handle_.get(), sql, nullptr, nullptr, nullptr);
  };
  int status = attempt();
  for (int tries = 0; status == SQLITE_BUSY && WaitForLock(nullptr, tries) != 0; ++tries)
    status = attempt();
  Expect(status);
  // A commit then survives the death of the process without waiting for the disk.
  if (has_wal) Execute("PRAGMA synchronous = NORMAL");
}

Database Database::CopyToMemory() const {
  Database copy("", Access::kReadWrite);
  sqlite3_backup* backup = sqlite3_backup_init(copy.handle_.get(), "main", handle_.get(), "main");
  Require(backup != nullptr, "SQLite cannot begin a copy");
  sqlite3_backup_step(backup, -1);
  Expect(sqlite3_backup_finish(backup));
  copy.path_ = path_;
  return copy;
}

void Database::Expect(int status) const {
  switch (status) {
    case SQLITE_OK:
    case SQLITE_DONE: return;
    case SQLITE_INTERRUPT: throw Interrupted();
    case SQLITE_NOTADB: throw InputError("'{}' is not a tiletune log; name another file", path_);
    case SQLITE_CORRUPT:
      throw DamagedLog("the log '{}' is damaged; {}", path_, SalvageAdvice(path_));
    case SQLITE_CONSTRAINT:
      throw BrokenReference("the log '{}' has lost a record, as to a prune; give the command again",
                            path_);
    case SQLITE_READONLY:
      throw InputError("the log '{}' or its folder is read-only; name a writable one with --db",
                       path_);
    case SQLITE_CANTOPEN:
      throw InputError("cannot open the log '{}' ({}); check its folder, or name another with --db",
                       path_, WhyUnopened(path_, handle_.get()));
    case SQLITE_BUSY:
      ThrowIfInterrupted();
      throw JobError("the log '{}' has been locked for {} s; close the program that holds it",
                     path_, kBusySeconds);
    case SQLITE_FULL:
    case SQLITE_IOERR:
      throw JobError(
          "cannot write the log '{}': its disk is full or failing, or a limit on its size is "
          "reached. Its earlier records are kept; make room, and give the same command again",
          path_);
    default:
      throw JobError("cannot use the log '{}' ({}); run tiletune db check on it", path_,
                     sqlite3_errmsg(handle_.get()));
  }
}

bool IsDatabase(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) &&
         ReadStart(path, 15) == "SQLite format 3";
}

std::string SalvageAdvice(const std::string& path) {
  return "save what is left with: tiletune db merge --salvage --db saved.db " + ShellQuote(path);
}

}  // namespace tiletune
