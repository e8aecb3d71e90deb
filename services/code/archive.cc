#include "services/code/archive.h"

#include <fmt/core.h>
#include <zstd.h>

#include "services/json/json.h"
#include "services/json/utf8.h"
#include "services/model/error.h"
#include "services/system/crypto.h"
#include "services/system/files.h"

namespace trainledger::code {
namespace {

constexpr size_t kDigestLength = 40;
constexpr uint64_t kEntriesPerPiece = 128;  // On average.
constexpr size_t kLargeEntryBytes = size_t{128} << 10U;

[[noreturn]] void malformed(const std::string& why) {
  throw Error(Code::kBadRequest, "the snapshot is malformed: " + why);
}

}  // namespace

// An entry is written as "TYPE SIZE PATH", a NUL and its content.
void PieceWriter::add(Entry entry) {
  const bool is_large = entry.content.size() >= kLargeEntryBytes;
  do {
    const std::string_view part = entry.content.substr(0, kMaxEntryBytes);
    if (is_large) cut();
    open_.append(fmt::format("{} {} {}", static_cast<char>(entry.type), part.size(), entry.path))
        .append(1, '\0')
        .append(part);
    entry.content.remove_prefix(part.size());
    entry.type = Entry::Type::kContinuation;
  } while (!entry.content.empty());
  // The hash's lowest bits follow the name's too closely.
  if (is_large || open_.size() >= kMaxEntryBytes || (stable_hash(entry.path) >> 16U) % kEntriesPerPiece == 0) cut();
}

void PieceWriter::cut() {
  if (!open_.empty()) pieces_.push_back(std::exchange(open_, ""));
}

std::vector<std::string> PieceWriter::finish() {
  cut();
  return std::move(pieces_);
}

std::vector<Entry> entries_in(std::string_view piece) {
  std::vector<Entry> entries;
  while (!piece.empty()) {
    const size_t end = piece.find('\0'), space = piece.find(' ', 2);
    if (end == std::string_view::npos || space >= end || piece[1] != ' ' || !contains("dfxl+", piece.substr(0, 1)))
      malformed("an entry has no heading");
    const int64_t size = parse_integer(piece.substr(2, space - 2)).value_or(-1);
    if (size < 0 || static_cast<size_t>(size) > piece.size() - end - 1) malformed("an entry is cut short");
    const std::string_view path = piece.substr(space + 1, end - space - 1);
    if (!system::is_plain_relative(path))
      malformed(fmt::format("the path \"{}\" is not within the folder", shorten(to_utf8(path), 200)));
    entries.push_back({static_cast<Entry::Type>(piece[0]), path, piece.substr(end + 1, size)});
    piece.remove_prefix(end + 1 + size);
  }
  return entries;
}

std::vector<std::string> Root::parts() const {
  std::vector<std::string> all = pieces;
  if (!uncommitted.empty()) all.push_back(uncommitted);
  return all;
}

std::string encode(const Root& root) {
  return dump({{"pieces", root.pieces}, {"commit", root.commit}, {"uncommitted", root.uncommitted}});
}

Root root_in(std::string_view bytes) {
  const Json given = parse_json(bytes, "the snapshot");
  if (!field(given, "pieces").is_array() || given["pieces"].size() > kMaxPieces)
    malformed(fmt::format("it must list at most {} pieces", kMaxPieces));
  Root root{.commit = text(field(given, "commit")), .uncommitted = text(field(given, "uncommitted"))};
  for (const Json& piece : given["pieces"]) root.pieces.push_back(text(piece));
  if (!std::ranges::all_of(root.parts(), is_digest)) malformed("it names a part by something other than a digest");
  return root;
}

std::string digest_of(std::string_view bytes) { return system::sha256_hex(bytes).substr(0, kDigestLength); }

bool is_digest(std::string_view text) {
  return text.size() == kDigestLength && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::string compressed(std::string_view bytes) {
  std::string output(ZSTD_compressBound(bytes.size()), '\0');
  const size_t size = ZSTD_compress(output.data(), output.size(), bytes.data(), bytes.size(), ZSTD_CLEVEL_DEFAULT);
  if (ZSTD_isError(size) != 0) throw Error(Code::kUnavailable, std::string("zstd failed: ") + ZSTD_getErrorName(size));
  output.resize(size);
  return output;
}

std::string expanded(std::string_view bytes, const std::string& digest) {
  const auto size = ZSTD_getFrameContentSize(bytes.data(), bytes.size());
  if (size > kMaxPieceBytes) malformed(fmt::format("a part must be a zstd frame of at most {} bytes", kMaxPieceBytes));
  std::string output(size, '\0');
  if (ZSTD_decompress(output.data(), size, bytes.data(), bytes.size()) != size || digest_of(output) != digest)
    malformed("a part does not have its digest");
  return output;
}

}  // namespace trainledger::code
