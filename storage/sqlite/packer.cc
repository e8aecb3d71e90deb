#include "storage/sqlite/packer.h"

#include <zstd.h>

#include "services/model/embedded.h"
#include "services/model/error.h"

namespace trainledger::storage::sqlite {
namespace {

constexpr int kLevel = 3;
// SQLite's own limit for a value.
constexpr size_t kMostTextBytes = 1'000'000'000;

std::string_view dictionary() { return embedded::sqlite_dictionary().front().content; }

}  // namespace

std::string Packer::pack(std::string_view text) {
  static const ZSTD_CDict* const kDictionary = ZSTD_createCDict(dictionary().data(), dictionary().size(), kLevel);
  if (!packing_) {
    packing_.reset(ZSTD_createCCtx(), ZSTD_freeCCtx);
    ZSTD_CCtx_refCDict(packing_.get(), kDictionary);
    ZSTD_CCtx_setParameter(packing_.get(), ZSTD_c_checksumFlag, 1);
  }
  std::string bytes(ZSTD_compressBound(text.size()), '\0');
  const size_t size = ZSTD_compress2(packing_.get(), bytes.data(), bytes.size(), text.data(), text.size());
  if (ZSTD_isError(size) != 0) throw Error(Code::kUnavailable, std::string("zstd failed: ") + ZSTD_getErrorName(size));
  bytes.resize(size);
  return bytes;
}

std::optional<std::string> Packer::unpack(std::string_view bytes) {
  static const ZSTD_DDict* const kDictionary = ZSTD_createDDict(dictionary().data(), dictionary().size());
  const auto size = ZSTD_getFrameContentSize(bytes.data(), bytes.size());
  if (size > kMostTextBytes) return std::nullopt;
  if (!unpacking_) unpacking_.reset(ZSTD_createDCtx(), ZSTD_freeDCtx);
  std::string text(size, '\0');
  if (ZSTD_decompress_usingDDict(unpacking_.get(), text.data(), size, bytes.data(), bytes.size(), kDictionary) != size)
    return std::nullopt;
  return text;
}

}  // namespace trainledger::storage::sqlite
