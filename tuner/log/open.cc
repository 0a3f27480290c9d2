#include "tuner/log/open.h"

#include <unistd.h>

#include <filesystem>

#include "common/error.h"
#include "tuner/log/schema.h"

namespace tiletune {
namespace {

namespace fs = std::filesystem;

// 0 for a file with nothing in it.
size_t VersionOf(const Database& database, const std::string& path, size_t newest) {
  int64_t version = 0;
  database.Query(
      "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) AS objects "
      "FROM pragma_application_id, pragma_user_version",
      {}, [&](const SqlRow& row) {
        version = row.Integer("user_version");
        const int64_t owner = row.Integer("application_id");
        const bool is_blank = owner == 0 && version == 0 && row.Integer("objects") == 0;
        if (!is_blank && (owner != kApplicationId || version < 1)) {
          throw InputError("'{}' is not a tiletune log; name another file with --db", path);
        }
      });
  if (static_cast<size_t>(version) > newest) {
    throw InputError("the log '{}' is from a newer tiletune (format {}, not {}); upgrade tiletune",
                     path, version, newest);
  }
  return version;
}

void Migrate(Database& database, const std::string& path,
             std::span<const std::string_view> migrations) {
  database.Transaction([&] {
    // Asked again under the lock, since another tuner may have just done the work.
    const size_t version = VersionOf(database, path, migrations.size());
    if (version == migrations.size()) return;
    for (const std::string_view script : migrations.subspan(version)) {
      database.ExecuteScript(std::string(script));
    }
    database.ExecuteScript(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}",
                                       kApplicationId, migrations.size()));
  });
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
    throw InputError("'{}' is not a tiletune log; name another file with --db", path);
  }
  const bool has_wal = fs::exists(fs::canonical(path).string() + "-wal");
  return {path, has_wal ? Database::Access::kReadOnly : Database::Access::kImmutable};
}

// The permission bits bind root too, since someone cleared them on purpose.
bool IsReadOnly(const std::string& path) {
  constexpr fs::perms kWrite =
      fs::perms::owner_write | fs::perms::group_write | fs::perms::others_write;
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  return fs::exists(status) &&
         ((status.permissions() & kWrite) == fs::perms::none || access(path.c_str(), W_OK) != 0);
}

}  // namespace

Database OpenForWriting(const std::string& path, std::span<const std::string_view> migrations) {
  VersionOf(Peek(path), path, migrations.size());
  if (IsReadOnly(path)) {
    throw InputError("the log '{}' is read-only; make it writable, or name another with --db",
                     path);
  }
  Database database(path, Database::Access::kReadWrite);
  database.EnterWalMode();
  Migrate(database, path, migrations);
  database.Execute("PRAGMA foreign_keys = ON");
  return database;
}

Database OpenForReading(const std::string& path, std::span<const std::string_view> migrations) {
  Database file = Peek(path);
  if (VersionOf(file, path, migrations.size()) == migrations.size()) return file;
  Database copy = file.CopyToMemory();
  Migrate(copy, path, migrations);
  return copy;
}

}  // namespace tiletune
