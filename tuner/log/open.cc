#include "tuner/log/open.h"

#include <unistd.h>

#include <filesystem>

#include "common/error.h"
#include "tuner/log/schema.h"

namespace tiletune {
namespace {

namespace fs = std::filesystem;

constexpr uintmax_t kPageBytes = 4096;

// How many of the migrations the file has had.
size_t CountApplied(const Database& database, size_t migrations) {
  const std::string& path = database.path();
  const size_t newest = kOldestLogFormat + migrations - 1;
  int64_t version = 0;
  database.Query(
      "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) AS objects "
      "FROM pragma_application_id, pragma_user_version",
      {}, [&](const SqlRow& row) {
        version = row.Integer("user_version");
        const int64_t owner = row.Integer("application_id");
        const bool is_blank = owner == 0 && version == 0 && row.Integer("objects") == 0;
        if (!is_blank && (owner != kApplicationId || std::cmp_less(version, kOldestLogFormat))) {
          throw InputError("'{}' is not a tiletune log; name another file", path);
        }
      });
  if (static_cast<size_t>(version) > newest) {
    throw InputError("the log '{}' is from a newer tiletune (format {}, not {}); upgrade tiletune",
                     path, version, newest);
  }
  return version == 0 ? 0 : version - kOldestLogFormat + 1;
}

void Migrate(Database& database, std::span<const std::string_view> migrations) {
  database.Transaction([&] {
    // Asked again under the lock, since another tuner may have just done the work.
    const size_t applied = CountApplied(database, migrations.size());
    if (applied == migrations.size()) return;
    for (const std::string_view script : migrations.subspan(applied)) {
      database.ExecuteScript(std::string(script));
    }
    database.ExecuteScript(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}",
                                       kApplicationId, kOldestLogFormat + migrations.size() - 1));
  });
}

std::string WalOf(const std::string& path) { return fs::canonical(path).string() + "-wal"; }

// The permission bits bind root too, since someone cleared them on purpose.
bool IsReadOnly(const std::string& path) {
  constexpr fs::perms kWrite =
      fs::perms::owner_write | fs::perms::group_write | fs::perms::others_write;
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  return fs::exists(status) &&
         ((status.permissions() & kWrite) == fs::perms::none || access(path.c_str(), W_OK) != 0);
}

// By the header alone. A file of one page or less may be a log that is being made.
bool MayBeOurs(const std::string& path) {
  if (fs::file_size(path) <= kPageBytes) return true;
  Database file(path, Database::Access::kImmutable);
  file.Execute("PRAGMA writable_schema = ON");  // So that one that is half written still opens.
  return file.Number("PRAGMA application_id") == kApplicationId;
}

// An ordinary read-only connection would leave side files, and fail in a read-only folder.
Database Peek(const std::string& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (path.empty() || (fs::exists(status) && !fs::is_regular_file(status))) {
    throw InputError("'{}' is not a file; name a log with --db", path);
  }
  if (!fs::exists(status)) return {"", Database::Access::kReadWrite};
  // SQLite takes a file of one byte for an empty one.
  if (fs::file_size(path) == 1) {
    throw InputError("'{}' is not a tiletune log; name another file", path);
  }
  if (fs::exists(WalOf(path))) return {path, Database::Access::kReadOnly};
  // With a rollback journal a writer changes the file itself, so a reader needs a lock, and must
  // undo what a killed writer has begun.
  const bool has_journal = fs::exists(fs::canonical(path).string() + "-journal");
  if ((has_journal || IsOnNetwork(path)) && MayBeOurs(path)) {
    if (!IsReadOnly(path)) return {path, Database::Access::kVisit};
    if (has_journal) return {path, Database::Access::kReadOnly};
  }
  return {path, Database::Access::kImmutable};
}

// Locks keep a long read whole while others write, but they take side files, for which there may
// be no leave or no room. A write-ahead log that holds anything may be a killed tuner's, and is for
// a writer to fold in.
Database Freeze(const std::string& path) {
  const auto freeze = [](Database database) {
    database.ExecuteScript("BEGIN; SELECT count(*) FROM sqlite_schema");
    return database;
  };
  std::error_code ignored;
  if (IsReadOnly(path) || (fs::exists(WalOf(path)) && fs::file_size(WalOf(path), ignored) > 0))
    return freeze(Peek(path));
  try {
    return freeze({path, Database::Access::kVisit});
  } catch (const Error&) {
    return Peek(path);
  }
}

}  // namespace

Database OpenForWriting(const std::string& path, std::span<const std::string_view> migrations) {
  CountApplied(Peek(path), migrations.size());
  if (IsReadOnly(path)) {
    throw InputError("the log '{}' is read-only; make it writable, or name another with --db",
                     path);
  }
  Database database(path, Database::Access::kReadWrite);
  database.ChooseJournal();
  Migrate(database, migrations);
  database.Execute("PRAGMA foreign_keys = ON");
  return database;
}

bool IsOfNewestFormat(const std::string& path, std::span<const std::string_view> migrations) {
  return CountApplied(Peek(path), migrations.size()) == migrations.size();
}

Database OpenForReading(const std::string& path, std::span<const std::string_view> migrations) {
  if (IsOfNewestFormat(path, migrations)) return Freeze(path);
  Database copy = Peek(path).CopyToMemory();
  Migrate(copy, migrations);
  return copy;
}

Database OpenInMemory(std::span<const std::string_view> migrations) {
  Database blank("", Database::Access::kReadWrite);
  Migrate(blank, migrations);
  return blank;
}

Database OpenForSalvage(const std::string& path, std::span<const std::string_view> migrations) {
  Database file = Peek(path);
  file.Execute("PRAGMA writable_schema = ON");  // So that a file that was cut short still opens.
  CountApplied(file, migrations.size());
  return file;
}

}  // namespace tiletune
