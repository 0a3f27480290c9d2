// Just enough of SQLite. Values are always bound, and never spliced into the SQL.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "common/error.h"

struct sqlite3;
struct sqlite3_stmt;

namespace tiletune {

using SqlValue = std::variant<std::nullptr_t, int64_t, double, std::string_view>;

// The file is not as SQLite left it.
class DamagedLog : public InputError {
  using InputError::InputError;
};

// A row refers to one that is not there.
class BrokenReference : public InputError {
  using InputError::InputError;
};

// Where a log has a rollback journal, as a write-ahead log would not work.
bool IsOnNetwork(const std::string& path);

// NULL reads as "" or 0.
class SqlRow {
 public:
  explicit SqlRow(sqlite3_stmt* statement);

  const std::vector<std::string>& columns() const { return columns_; }

  // Text lasts until the next row.
  SqlValue Value(std::string_view column) const;
  bool IsNull(std::string_view column) const;
  std::string Text(std::string_view column) const;
  int64_t Integer(std::string_view column) const;
  double Real(std::string_view column) const;

 private:
  int IndexOf(std::string_view column) const;

  sqlite3_stmt* statement_;
  std::vector<std::string> columns_;
};

// Throws InputError if the file is at fault, and JobError if the disk or another writer is.
class Database {
 public:
  enum class Access : uint8_t {
    kReadWrite,
    // Changes nothing, and takes its side files away again. It needs leave to write, though.
    kVisit,
    kReadOnly,
    // Takes no locks and makes no side files. Only for a file that has no write-ahead log.
    kImmutable,
  };

  Database(std::string path, Access access);

  const std::string& path() const { return path_; }

  void Query(std::string_view sql, std::initializer_list<SqlValue> values,
             const std::function<void(const SqlRow&)>& each_row) const;

  // What `convert` makes of each row.
  template <typename Convert>
  auto Rows(std::string_view sql, std::initializer_list<SqlValue> values, Convert convert) const {
    std::vector<std::invoke_result_t<Convert, const SqlRow&>> rows;
    Query(sql, values, [&](const SqlRow& row) { rows.push_back(convert(row)); });
    return rows;
  }
  // The first column of each row.
  std::vector<std::string> Texts(std::string_view sql,
                                 std::initializer_list<SqlValue> values = {}) const;
  // The first column of the first row, or 0.
  int64_t Number(std::string_view sql, std::initializer_list<SqlValue> values = {}) const;

  // These return how many rows they changed.
  int64_t Execute(std::string_view sql, std::initializer_list<SqlValue> values = {});
  int64_t Execute(std::string_view sql, std::span<const SqlValue> values);
  void ExecuteScript(const std::string& sql);

  // Commits if `body` returns, and rolls back if it throws.
  void Transaction(const std::function<void()>& body);

  // A write-ahead log, where the file system allows one.
  void ChooseJournal();

  // A private copy, which can be changed without touching the file.
  Database CopyToMemory() const;

 private:
  using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

  void Run(std::string_view sql, std::span<const SqlValue> values,
           const std::function<void(const SqlRow&)>& each_row) const;
  Statement Prepare(std::string_view sql) const;
  void Expect(int status) const;

  std::string path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
  // Those that are not running, by their SQL.
  mutable std::map<std::string, Statement, std::less<>> statements_;
};

// Whether the file starts as every SQLite database does. Never call it on one that this process
// has open: closing any descriptor of a file drops the process's locks on it.
bool IsDatabase(const std::string& path);

std::string SalvageAdvice(const std::string& path);

}  // namespace tiletune
