// Just enough of SQLite. Values are always bound, and never spliced into the SQL.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <variant>

struct sqlite3;
struct sqlite3_stmt;

namespace tiletune {

using SqlValue = std::variant<std::nullptr_t, int64_t, double, std::string_view>;

// NULL reads as "" or 0.
class SqlRow {
 public:
  explicit SqlRow(sqlite3_stmt* statement) : statement_(statement) {}

  std::string Text(std::string_view column) const;
  int64_t Integer(std::string_view column) const;
  double Real(std::string_view column) const;

 private:
  int IndexOf(std::string_view column) const;

  sqlite3_stmt* statement_;
};

// Throws InputError if the file is at fault, and JobError if the disk or another writer is.
class Database {
 public:
  enum class Access : uint8_t {
    kReadWrite,
    kReadOnly,
    // Takes no locks and makes no side files. Only for a file that has no write-ahead log.
    kImmutable,
  };

  Database(std::string path, Access access);

  void Query(std::string_view sql, std::initializer_list<SqlValue> values,
             const std::function<void(const SqlRow&)>& each_row) const;
  void Execute(std::string_view sql, std::initializer_list<SqlValue> values = {});
  void ExecuteScript(const std::string& sql);

  // Commits if `body` returns, and rolls back if it throws.
  void Transaction(const std::function<void()>& body);

  void EnterWalMode();

  // A private copy, which can be changed without touching the file.
  Database CopyToMemory() const;

 private:
  void Expect(int status) const;

  std::string path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

}  // namespace tiletune
