#include "storage/open.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>

#include "services/model/error.h"
#include "storage/attached_files.h"
#include "storage/postgres/connection.h"
#include "storage/postgres/postgres_store.h"
#include "storage/sql/sql_store.h"
#include "storage/sqlite/connection.h"

namespace trainledger::storage {
namespace {

namespace fs = std::filesystem;

// A private SQLite file that is removed unless it is given its name.
class Draft {
 public:
  explicit Draft(const fs::path& beside) : path_(beside.string() + ".draft-XXXXXX") {
    const int file = ::mkstemp(path_.data());
    if (file < 0)
      throw Error(Code::kBadRequest,
                  fmt::format("cannot make a file in {}: {}", beside.parent_path().string(), std::strerror(errno)));
    ::close(file);
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    for (const char* suffix : {"", "-wal", "-shm", "-journal"}) ::unlink((path_ + suffix).c_str());
  }

  const std::string& path() const { return path_; }

  void publish(const fs::path& name) const {
    std::error_code missing;
    if (const auto unmerged = fs::file_size(path_ + "-wal", missing); !missing && unmerged > 0)
      throw Error(Code::kUnavailable, "the new store could not be written in full; is the disk full?");
    sync(path_);
    fs::rename(path_, name);
    sync(name.parent_path());
  }

 private:
  static void sync(const fs::path& path) {
    const int file = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
    const bool synced = file >= 0 && ::fsync(file) == 0;
    if (file >= 0) ::close(file);
    if (!synced) throw Error(Code::kUnavailable, fmt::format("{} could not be made durable", path.string()));
  }

  std::string path_;
};

fs::path new_file(const std::string& location) {
  fs::path path = fs::absolute(location);
  // SQLite would apply an earlier store's write-ahead log to the new one.
  for (const fs::path& taken : {path, fs::path(path.string() + "-wal")}) {
    if (fs::exists(taken) && !fs::is_empty(taken))
      throw Error(Code::kConflict, fmt::format("{} exists already; a new store is needed", taken.string()));
  }
  if (fs::create_directories(path.parent_path())) fs::permissions(path.parent_path(), fs::perms::owner_all);
  return path;
}

void copy_tables(const Store& from, const std::string& to) {
  create(to, [&](Store& store) {
    dynamic_cast<sql::SqlStore&>(store).copy_from(dynamic_cast<const sql::SqlStore&>(from));
    store.append({.cursors = {{kCopiedCursor, "true"}}});
  });
}

}  // namespace

bool is_postgres(std::string_view location) {
  return location.starts_with("postgresql://") || location.starts_with("postgres://");
}

std::string display_name(const std::string& location) {
  return is_postgres(location) ? postgres::display_name(location) : location;
}

std::string identity(const std::string& location) {
  return is_postgres(location) ? postgres::identity(location) : location;
}

std::string password_in(const std::string& location) {
  return is_postgres(location) ? postgres::password_in(location) : "";
}

std::unique_ptr<Store> open(const std::string& location, Access access) {
  return is_postgres(location) ? open_postgres(location, access) : open_sqlite(location, access);
}

void create(const std::string& location, const std::function<void(Store&)>& fill) {
  if (is_postgres(location)) return fill_postgres(location, fill);
  const fs::path path = new_file(location);
  const Draft draft(path);
  fill(*open_sqlite(draft.path(), Access::kWrite));
  draft.publish(path);
}

void copy(const std::string& from, const std::string& to, const std::function<void(Store&)>& upgrade) {
  if (is_postgres(from)) return copy_tables(*open_postgres(from, Access::kRead), to);
  const fs::path path = is_postgres(to) ? fs::temp_directory_path() / "trainledger" : new_file(to);
  const Draft draft(path);
  copy_sqlite_file(from, draft.path());
  try {
    open_sqlite(draft.path(), Access::kVerify);
  } catch (const Error&) {
    open_sqlite(from, Access::kVerify);  // The same fault, under the name that the user knows.
    throw;
  }
  drop_attached_files(draft.path());
  sqlite::Connection(draft.path(), /*writable=*/true)
      .run("INSERT OR REPLACE INTO cursors VALUES (?, 'true')", {std::string_view(kCopiedCursor)});
  if (!is_postgres(to)) return draft.publish(path);
  // The copy is migrated, so that its tables are those of the other database; the original is left as it is.
  const auto migrated = open_sqlite(draft.path(), Access::kWrite);
  if (upgrade) upgrade(*migrated);
  copy_tables(*migrated, to);
}

void back_up(const std::string& from, const std::string& to, const fs::path& root, const std::vector<fs::path>& files) {
  const fs::path path = new_file(to);
  const Draft draft(path);
  copy(from, draft.path());
  attach_files(draft.path(), root, files);
  draft.publish(path);
}

}  // namespace trainledger::storage
