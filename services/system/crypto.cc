#include "services/system/crypto.h"

#include <fmt/format.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include <memory>
#include <vector>

#include "services/model/error.h"

namespace trainledger::system {
namespace {

using Bytes = std::vector<unsigned char>;

const unsigned char* bytes_of(std::string_view input) { return reinterpret_cast<const unsigned char*>(input.data()); }

std::string hex(const Bytes& bytes) { return fmt::format("{:02x}", fmt::join(bytes, "")); }

}  // namespace

std::string random_hex(size_t bytes) {
  Bytes random(bytes);
  if (RAND_bytes(random.data(), static_cast<int>(bytes)) != 1)
    throw Error(Code::kUnavailable, "no random numbers are available");
  return hex(random);
}

std::string random_uuid() {
  const std::string digits = random_hex(15);
  return fmt::format("{}-{}-4{}-8{}-{}", digits.substr(0, 8), digits.substr(8, 4), digits.substr(12, 3),
                     digits.substr(15, 3), digits.substr(18));
}

std::string sha256_hex(std::string_view message) {
  Bytes digest(32);
  EVP_Digest(message.data(), message.size(), digest.data(), nullptr, EVP_sha256(), nullptr);
  return hex(digest);
}

std::string hmac_hex(std::string_view key, std::string_view message) {
  Bytes digest(32);
  HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), bytes_of(message), message.size(), digest.data(),
       nullptr);
  return hex(digest);
}

bool same_secret(std::string_view a, std::string_view b) {
  return a.size() == b.size() && CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

std::string base64_encode(std::string_view bytes) {
  Bytes encoded(bytes.size() / 3 * 4 + 5);
  const int length = EVP_EncodeBlock(encoded.data(), bytes_of(bytes), static_cast<int>(bytes.size()));
  return {encoded.begin(), encoded.begin() + length};
}

std::optional<std::string> base64_decode(std::string_view encoded) {
  // OpenSSL takes a hyphen for the end of a PEM block, and would drop the rest.
  if (encoded.find('-') != std::string_view::npos) return std::nullopt;
  const std::unique_ptr<EVP_ENCODE_CTX, void (*)(EVP_ENCODE_CTX*)> context(EVP_ENCODE_CTX_new(), EVP_ENCODE_CTX_free);
  Bytes bytes(encoded.size() + 3);
  int length = 0, rest = 0;
  EVP_DecodeInit(context.get());
  if (EVP_DecodeUpdate(context.get(), bytes.data(), &length, bytes_of(encoded), static_cast<int>(encoded.size())) < 0 ||
      EVP_DecodeFinal(context.get(), bytes.data() + length, &rest) < 0) {
    return std::nullopt;
  }
  return std::string(bytes.begin(), bytes.begin() + length + rest);
}

}  // namespace trainledger::system
