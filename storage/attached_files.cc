#include "storage/attached_files.h"

#include <fmt/core.h>

#include <fstream>
#include <sstream>

#include "services/model/error.h"
#include "storage/sql/checksum.h"
#include "storage/sqlite/connection.h"

namespace trainledger::storage {
namespace {

namespace fs = std::filesystem;

bool has_files(sqlite::Connection& db) {
  return db.integer("SELECT count(*) FROM sqlite_master WHERE name = 'attached_files'") > 0;
}

void make_private_directories(const fs::path& path) {
  if (fs::exists(path)) return;
  make_private_directories(path.parent_path());
  fs::create_directory(path);
  fs::permissions(path, fs::perms::owner_all);
}

}  // namespace

void attach_files(const std::string& backup, const fs::path& root, const std::vector<fs::path>& files) {
  if (files.empty()) return;
  sqlite::Connection db(backup, /*writable=*/true);
  db.transaction("BEGIN", [&] {
    db.run_script("CREATE TABLE attached_files (path TEXT NOT NULL, content BLOB NOT NULL, checksum INTEGER NOT NULL)");
    for (const fs::path& file : files) {
      const std::ifstream input(root / file, std::ios::binary);
      if (!input && !fs::exists(root / file)) continue;
      if (!input) throw Error(Code::kUnavailable, fmt::format("{} cannot be read", (root / file).string()));
      std::ostringstream content;
      content << input.rdbuf();
      db.run("INSERT INTO attached_files VALUES (?, ?, ?)",
             {file.native(), sql::Packed{content.view()}, sql::checksum({file.native(), content.view()})});
    }
  });
}

void extract_files(const std::string& backup, const fs::path& root,
                   const std::function<bool(const fs::path&)>& is_expected) {
  sqlite::Connection db(backup, /*writable=*/false);
  if (!has_files(db)) return;
  db.query("SELECT path, content, checksum FROM attached_files", {}, [&](const sql::Row& row) {
    if (!is_expected(row.text(0)) || sql::checksum({row.view(0), row.view(1)}) != row.integer(2))
      db.damaged("a file in it is not as it was saved");
    const fs::path path = root / row.text(0);
    make_private_directories(path.parent_path());
    if (!(std::ofstream(path, std::ios::binary) << row.view(1) << std::flush))
      throw Error(Code::kUnavailable, fmt::format("{} could not be written; is the disk full?", path.string()));
    fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
    return true;
  });
}

void drop_attached_files(const std::string& store) {
  sqlite::Connection db(store, /*writable=*/true);
  if (has_files(db)) db.run_script("DROP TABLE attached_files; VACUUM");
}

}  // namespace trainledger::storage
