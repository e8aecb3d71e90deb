#include "storage/sqlite/sqlite_store.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>

#include <thread>
#include "services/model/error.h"
#include "storage/sql/sql_store.h"
#include "storage/sqlite/format.h"

namespace trainledger::storage {
namespace {

// Held on the database file itself, so that no second name for it gets around the lock.
class WriterLock {
 public:
  explicit WriterLock(const std::string& path) : file_(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)) {
    if (file_ < 0)
      throw Error(Code::kBadRequest, fmt::format("cannot open the store {}: {}", path, std::strerror(errno)));
    if (::flock(file_, LOCK_EX | LOCK_NB) == 0) return;
    ::close(file_);
    throw Error(Code::kConflict,
                fmt::format("the store {} is in use by another trainledger process; send it your jobs with "
                            "`trainledger apply`, or choose another --store",
                            path));
  }
  WriterLock(const WriterLock&) = delete;
  WriterLock& operator=(const WriterLock&) = delete;
  ~WriterLock() { ::close(file_); }

 private:
  int file_;
};

class SqliteStore final : public sql::SqlStore {
 public:
  SqliteStore(std::string path, Access access) : SqlStore(sqlite::kDialect), path_(std::move(path)) {
    if (access == Access::kWrite) {
      lock_.emplace(path_);
    } else if (!std::filesystem::is_regular_file(path_)) {
      throw Error(Code::kBadRequest, fmt::format("there is no store at {}", path_));
    }
    inspect(access);
    if (access != Access::kWrite) return;
    writer_.emplace(path_, /*writable=*/true);
    // Without secure_delete, erased output would linger in free pages.
    writer_->run_script(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 67108864; PRAGMA "
        "secure_delete = ON");
    sqlite::migrate(*writer_);
  }
  // The writer closes last, and so folds the write-ahead log into the file.
  ~SqliteStore() override { close_readers(); }

  void append(const Commit& commit) override {
    const std::lock_guard turn(writer_turn_);
    SqlStore::append(commit);
    if (commit.erased.empty() && !holds_erased_text_) return;
    // A long reader, such as a backup, keeps the old pages alive. Then each later append tries again, without waiting.
    writer_->run_script(commit.erased.empty() ? "PRAGMA busy_timeout = 0" : "PRAGMA busy_timeout = 1000");
    holds_erased_text_ = writer_->integer("PRAGMA wal_checkpoint(TRUNCATE)") != 0;
    writer_->run_script("PRAGMA busy_timeout = 5000");
  }

  int64_t size_bytes() const override {
    return reader()->integer("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size");
  }

  int64_t used_bytes() const override {
    return reader()->integer(
        "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, "
        "pragma_page_size");
  }

  std::optional<Room> room() const override {
    std::error_code failure;
    const auto space = std::filesystem::space(path_, failure);
    return failure ? std::nullopt
                   : std::optional(Room{static_cast<int64_t>(space.available), static_cast<int64_t>(space.capacity)});
  }

 private:
  std::unique_ptr<sql::Connection> connect_to_read() const override {
    auto connection = std::make_unique<sqlite::Connection>(path_, /*writable=*/false);
    connection->run_script("PRAGMA cache_size = -512");
    return connection;
  }

  // The thread that writes reads through the same connection: each commit empties the caches of all others.
  std::shared_ptr<sql::Connection> reader() const override {
    if (writing_thread_ != std::this_thread::get_id() || writer_is_lent_ || !writer_turn_.try_lock())
      return SqlStore::reader();
    writer_is_lent_ = true;
    return {&*writer_, [this](sql::Connection*) {
              writer_is_lent_ = false;
              writer_turn_.unlock();
            }};
  }

  void write(const std::function<void(sql::Connection&)>& work) override {
    if (!writer_) throw Error(Code::kForbidden, fmt::format("the store {} is open for reading only", path_));
    writing_thread_ = std::this_thread::get_id();
    writer_->transaction("BEGIN IMMEDIATE", [&] { work(*writer_); });
  }

  // Through a connection that cannot write, so that a refusal changes nothing.
  void inspect(Access access) {
    const auto size = static_cast<int64_t>(std::filesystem::file_size(path_));
    sqlite::Connection connection(path_, /*writable=*/false);
    // SQLite takes a file of one byte for an empty database.
    if (size == 1) connection.damaged("file is not a database");
    if (sqlite::check_format(connection, path_) == 0) {
      if (access == Access::kWrite) return;
      throw Error(Code::kBadRequest, fmt::format("there is no store at {}: the file is empty", path_));
    }
    if (access != Access::kWrite) log_format = sqlite::log_format_of(connection);
    if (access == Access::kVerify || (access == Access::kWrite && size <= kFullCheckBytes))
      sqlite::check_integrity(connection);
  }

  std::string path_;
  std::optional<WriterLock> lock_;
  mutable std::optional<sqlite::Connection> writer_;
  mutable std::recursive_mutex writer_turn_;
  mutable std::atomic<bool> writer_is_lent_ = false;
  std::atomic<std::thread::id> writing_thread_;
  bool holds_erased_text_ = false;
};

}  // namespace

std::unique_ptr<Store> open_sqlite(const std::string& path, Access access) {
  return std::make_unique<SqliteStore>(std::filesystem::absolute(path).string(), access);
}

void copy_sqlite_file(const std::string& from, const std::string& to) {
  open_sqlite(from, Access::kRead);
  sqlite::Connection(from, /*writable=*/false).run("VACUUM INTO ?", {to});
}

}  // namespace trainledger::storage
