#include "storage/sql/sql_code.h"

#include "storage/sql/sql_store.h"

namespace trainledger::storage::sql {

void change_code(Connection& db, const CodeChange& change) {
  const std::string_view ns = change.ns, digest = change.digest;
  if (change.content.empty()) {
    db.run(
        "DELETE FROM code WHERE namespace = ? AND digest IN (SELECT digest FROM code_parts WHERE namespace = ? AND "
        "snapshot = ?) AND NOT EXISTS (SELECT 1 FROM code_parts AS other WHERE other.namespace = code.namespace AND "
        "other.digest = code.digest AND other.snapshot <> ?)",
        {ns, ns, digest, digest});
    db.run("DELETE FROM code_parts WHERE namespace = ? AND snapshot = ?", {ns, digest});
    return;
  }
  db.run("INSERT INTO code VALUES (?, ?, ?) ON CONFLICT DO NOTHING", {ns, digest, Packed{change.content}});
  for (const std::string& part : change.parts)
    db.run("INSERT INTO code_parts VALUES (?, ?, ?) ON CONFLICT DO NOTHING", {ns, digest, part});
}

std::optional<std::string> SqlStore::code(const std::string& ns, const std::string& digest) const {
  std::optional<std::string> content;
  reader()->query("SELECT content FROM code WHERE namespace = ? AND digest = ?", {ns, digest}, [&](const Row& row) {
    content = row.text(0);
    return true;
  });
  return content;
}

bool SqlStore::has_code(const std::string& ns, const std::string& digest, const std::string& snapshot) const {
  if (snapshot.empty())
    return reader()->integer("SELECT 1 FROM code WHERE namespace = ? AND digest = ?", {ns, digest}) != 0;
  return reader()->integer("SELECT 1 FROM code_parts WHERE namespace = ? AND snapshot = ? AND digest = ?",
                           {ns, snapshot, digest}) != 0;
}

}  // namespace trainledger::storage::sql
