#include "tuner/log/database.h"

#include <sqlite3.h>

#include <cctype>
#include <filesystem>

#include "common/clock.h"
#include "common/error.h"
#include "common/overloaded.h"

namespace tiletune {
namespace {

constexpr int kBusySeconds = 20;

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

}  // namespace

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
  for (int i = 0; i < sqlite3_column_count(statement_); ++i) {
    if (column == sqlite3_column_name(statement_, i)) return i;
  }
  ReportBug(fmt::format("a query has no column '{}'", column));
}

Database::Database(std::string path, Access access)
    : path_(std::move(path)), handle_(nullptr, sqlite3_close) {
  const int flags = access == Access::kReadWrite ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE
                                                 : SQLITE_OPEN_READONLY;
  sqlite3* handle = nullptr;
  const int status =
      sqlite3_open_v2(ToUri(path_, access).c_str(), &handle, flags | SQLITE_OPEN_URI, nullptr);
  handle_.reset(handle);
  Expect(status);
  sqlite3_busy_timeout(handle, kBusySeconds * 1000);
}

void Database::Query(std::string_view sql, std::initializer_list<SqlValue> values,
                     const std::function<void(const SqlRow&)>& each_row) const {
  sqlite3_stmt* statement = nullptr;
  Expect(sqlite3_prepare_v2(handle_.get(), sql.data(), static_cast<int>(sql.size()), &statement,
                            nullptr));
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owner(statement, sqlite3_finalize);
  for (int index = 1; const SqlValue& value : values) Expect(Bind(statement, index++, value));
  int status = SQLITE_ROW;
  while ((status = sqlite3_step(statement)) == SQLITE_ROW) each_row(SqlRow(statement));
  Expect(status);
}

void Database::Execute(std::string_view sql, std::initializer_list<SqlValue> values) {
  Query(sql, values, [](const SqlRow& /*row*/) {});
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

void Database::EnterWalMode() {
  // The switch does not wait for other connections as other statements do.
  const auto attempt = [&] {
    return sqlite3_exec(handle_.get(), "PRAGMA journal_mode = WAL", nullptr, nullptr, nullptr);
  };
  int status = attempt();
  for (const Stopwatch waited; status == SQLITE_BUSY && waited.Seconds() < kBusySeconds;) {
    sqlite3_sleep(5);
    status = attempt();
  }
  Expect(status);
  // A commit then survives the death of the process without waiting for the disk.
  Execute("PRAGMA synchronous = NORMAL");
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
    case SQLITE_NOTADB:
      throw InputError("'{}' is not a tiletune log; name another file with --db", path_);
    case SQLITE_CORRUPT:
      throw InputError("the log '{}' is damaged; restore a copy, or name another with --db", path_);
    case SQLITE_READONLY:
      throw InputError("the log '{}' or its folder is read-only; name a writable one with --db",
                       path_);
    case SQLITE_CANTOPEN:
      throw InputError("cannot open the log '{}'; check its folder, or name another with --db",
                       path_);
    case SQLITE_BUSY:
      throw JobError("the log '{}' has been locked for {} s; close the program that holds it",
                     path_, kBusySeconds);
    default: throw JobError("cannot use the log '{}': {}", path_, sqlite3_errmsg(handle_.get()));
  }
}

}  // namespace tiletune
