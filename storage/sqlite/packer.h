#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct ZSTD_CCtx_s;
struct ZSTD_DCtx_s;

namespace trainledger::storage::sqlite {

// Compresses each value by itself, against a dictionary of what our JSON mostly says. For one thread at a time.
class Packer {
 public:
  std::string pack(std::string_view text);
  // Nothing if the bytes are damaged.
  std::optional<std::string> unpack(std::string_view bytes);

 private:
  std::shared_ptr<ZSTD_CCtx_s> packing_;
  std::shared_ptr<ZSTD_DCtx_s> unpacking_;
};

}  // namespace trainledger::storage::sqlite
