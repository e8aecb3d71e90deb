#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// A snapshot of a folder is a root that lists pieces, and each piece is a run of entries. Both are known by the digest
// of their bytes, so what two snapshots have in common is stored once.
namespace trainledger::code {

inline constexpr size_t kMaxFileBytes = size_t{10} << 20U;
inline constexpr size_t kMaxSnapshotBytes = size_t{100} << 20U;
inline constexpr size_t kMaxEntries = 50'000;
inline constexpr size_t kMaxPieces = 5'000;
inline constexpr size_t kMaxPieceBytes = size_t{3} << 20U;
// A longer file goes on in further entries.
inline constexpr size_t kMaxEntryBytes = size_t{1} << 20U;

struct Entry {
  enum class Type : char { kDirectory = 'd', kFile = 'f', kProgram = 'x', kLink = 'l', kContinuation = '+' };

  Type type;
  std::string_view path;
  std::string_view content;  // Of a link, its target.
};

// Cuts by the entries' paths, so that a change to one file changes one piece.
class PieceWriter {
 public:
  void add(Entry entry);
  std::vector<std::string> finish();

 private:
  void cut();

  std::vector<std::string> pieces_;
  std::string open_;
};

// They point into `piece`. Throws a BadRequest if it is malformed, or names a path outside its folder.
std::vector<Entry> entries_in(std::string_view piece);

struct Root {
  std::vector<std::string> pieces;
  std::string commit;
  std::string uncommitted;  // The digest of git's diff against that commit; empty if there is none.

  std::vector<std::string> parts() const;
};

std::string encode(const Root& root);
Root root_in(std::string_view bytes);

// Short enough for a label's value.
std::string digest_of(std::string_view bytes);
bool is_digest(std::string_view text);

// Parts travel and are stored compressed. `expanded` throws a BadRequest unless the result has that digest.
std::string compressed(std::string_view bytes);
std::string expanded(std::string_view bytes, const std::string& digest);

}  // namespace trainledger::code
