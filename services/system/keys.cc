#include "services/system/keys.h"

#include <openssl/core_names.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <array>
#include <memory>

#include <algorithm>
#include "services/model/error.h"
#include "services/model/strings.h"
#include "services/system/crypto.h"

namespace trainledger::system {
namespace {

constexpr Millis kDay = 24 * kHour;
constexpr Millis kAuthorityLife = 3650 * kDay;
constexpr Millis kCertificateLife = 90 * kDay;
constexpr Millis kCheckInterval = 2 * kSecond;
constexpr size_t kMaxPemBytes = size_t{1} << 20U;

using Key = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;
using Certificate = std::unique_ptr<X509, decltype(&X509_free)>;
using Buffer = std::unique_ptr<BIO, decltype(&BIO_free)>;

void require(bool done) {
  if (!done) throw Error(Code::kUnavailable, "OpenSSL could not make a key or certificate");
}

Key make_key(const char* curve) {
  Key key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", curve), EVP_PKEY_free);
  require(key != nullptr);
  return key;
}

template <class Write>
std::string pem(Write write) {
  const Buffer buffer(BIO_new(BIO_s_mem()), BIO_free);
  require(write(buffer.get()) == 1);
  char* bytes = nullptr;
  const auto size = static_cast<size_t>(BIO_get_mem_data(buffer.get(), &bytes));
  return {bytes, size};
}

std::string pem_of(const Key& key) {
  return pem([&](BIO* out) {
    return PEM_write_bio_PrivateKey_traditional(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  });
}

std::string pem_of(const Certificate& certificate) {
  return pem([&](BIO* out) { return PEM_write_bio_X509(out, certificate.get()); });
}

// A certificate and its key. Either is null if the text does not hold it.
struct Pair {
  Certificate certificate{nullptr, X509_free};
  Key key{nullptr, EVP_PKEY_free};

  static Pair read(const std::string& text) {
    const auto buffer = [&] { return Buffer(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free); };
    std::array<char, 1> no_password{};
    return {{PEM_read_bio_X509(buffer().get(), nullptr, nullptr, nullptr), X509_free},
            {PEM_read_bio_PrivateKey(buffer().get(), nullptr, nullptr, no_password.data()), EVP_PKEY_free}};
  }

  bool matches() const { return certificate && key && X509_check_private_key(certificate.get(), key.get()) == 1; }

  bool lasts_until(Millis time) const {
    time_t seconds = time / kSecond;
    return matches() && X509_cmp_time(X509_get0_notAfter(certificate.get()), &seconds) > 0;
  }
};

bool is_ip_address(const std::string& host) {
  return std::unique_ptr<ASN1_OCTET_STRING, decltype(&ASN1_OCTET_STRING_free)>(a2i_IPADDRESS(host.c_str()),
                                                                               ASN1_OCTET_STRING_free) != nullptr;
}

// A server certificate for `hosts`; or, without an issuer, an authority.
Pair issue(const Pair* issuer, const std::set<std::string>& hosts, Millis now) {
  Pair made{{X509_new(), X509_free}, make_key("P-256")};
  X509* certificate = made.certificate.get();
  const Pair& signer = issuer != nullptr ? *issuer : made;
  const std::string name = issuer != nullptr ? "trainledger" : "trainledger authority";
  X509_set_version(certificate, X509_VERSION_3);
  ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), std::stoull(random_hex(7), nullptr, 16) + 1);
  ASN1_TIME_set(X509_getm_notBefore(certificate), (now - kHour) / kSecond);
  ASN1_TIME_set(X509_getm_notAfter(certificate),
                (now + (issuer != nullptr ? kCertificateLife : kAuthorityLife)) / kSecond);
  X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0);
  X509_set_issuer_name(certificate, X509_get_subject_name(signer.certificate.get()));
  X509_set_pubkey(certificate, made.key.get());

  X509V3_CTX context{};
  X509V3_set_ctx(&context, signer.certificate.get(), certificate, nullptr, nullptr, 0);
  const auto extend = [&](int id, const std::string& value) {
    const std::unique_ptr<X509_EXTENSION, decltype(&X509_EXTENSION_free)> extension(
        X509V3_EXT_conf_nid(nullptr, &context, id, value.c_str()), X509_EXTENSION_free);
    require(extension && X509_add_ext(certificate, extension.get(), -1) == 1);
  };
  extend(NID_subject_key_identifier, "hash");
  extend(NID_basic_constraints, issuer != nullptr ? "critical,CA:FALSE" : "critical,CA:TRUE");
  extend(NID_key_usage, issuer != nullptr ? "critical,digitalSignature" : "critical,keyCertSign");
  if (issuer != nullptr) {
    extend(NID_authority_key_identifier, "keyid");
    extend(NID_ext_key_usage, "serverAuth");
    std::vector<std::string> names(hosts.begin(), hosts.end());
    for (std::string& host : names) host.insert(0, is_ip_address(host) ? "IP:" : "DNS:");
    extend(NID_subject_alt_name, join(names, ","));
  }
  require(X509_sign(certificate, signer.key.get(), EVP_sha256()) > 0);
  return made;
}

// Both parts in one file, so that a crash cannot part them.
Pair kept(const Path& file, Pair pair) {
  write_private_file(file, pem_of(pair.certificate) + pem_of(pair.key));
  return pair;
}

std::string ssh_string(std::string_view bytes) {
  return std::string{0, 0, static_cast<char>(bytes.size() >> 8U), static_cast<char>(bytes.size() & 0xFFU)}.append(
      bytes);
}

}  // namespace

SshKeyPair make_ssh_key_pair() {
  const Key key = make_key("P-521");
  std::array<unsigned char, 133> point{};
  size_t size = 0;
  require(EVP_PKEY_get_octet_string_param(key.get(), OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY, point.data(), point.size(),
                                          &size) == 1);
  const std::string type = "ecdsa-sha2-nistp521";
  return {pem_of(key), type + " " +
                           base64_encode(ssh_string(type) + ssh_string("nistp521") +
                                         ssh_string({reinterpret_cast<const char*>(point.data()), size})) +
                           "\n"};
}

std::string make_curve_certificate() {
  const Key key(EVP_PKEY_Q_keygen(nullptr, nullptr, "X25519"), EVP_PKEY_free);
  const auto in_z85 = [&](const auto& read) {
    constexpr std::string_view kDigits =
        "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#";
    std::array<unsigned char, 32> bytes{};
    size_t size = bytes.size();
    require(key != nullptr && read(key.get(), bytes.data(), &size) == 1);
    std::string digits;
    for (size_t at = 0; at < bytes.size(); at += 4) {
      uint32_t word = 0;
      for (size_t i = 0; i < 4; ++i) word = word << 8U | bytes.at(at + i);
      for (uint32_t unit = 85 * 85 * 85 * 85; unit > 0; unit /= 85) digits += kDigits[word / unit % 85];
    }
    return digits;
  };
  return "metadata\n    name = \"flux\"\ncurve\n    public-key = \"" + in_z85(EVP_PKEY_get_raw_public_key) +
         "\"\n    secret-key = \"" + in_z85(EVP_PKEY_get_raw_private_key) + "\"\n";
}

TlsIdentity Certificates::renewed(Millis now) const {
  Pair authority = Pair::read(read_file(directory_ / "authority.pem").value_or(""));
  if (!authority.lasts_until(now + kCertificateLife))
    authority = kept(directory_ / "authority.pem", issue(nullptr, {}, now));
  Pair server = Pair::read(read_file(directory_ / "server.pem").value_or(""));
  X509* certificate = server.certificate.get();
  const bool usable = server.lasts_until(now + kCertificateLife / 3) &&
                      X509_verify(certificate, authority.key.get()) == 1 &&
                      std::ranges::all_of(hosts_, [&](const std::string& host) {
                        return (is_ip_address(host) ? X509_check_ip_asc(certificate, host.c_str(), 0)
                                                    : X509_check_host(certificate, host.c_str(), 0, 0, nullptr)) == 1;
                      });
  if (!usable) server = kept(directory_ / "server.pem", issue(&authority, hosts_, now));
  TlsIdentity identity{pem_of(server.certificate), pem_of(server.key), pem_of(authority.certificate)};
  if (read_file(directory_ / "ca.crt") != identity.authority)
    write_private_file(directory_ / "ca.crt", identity.authority);
  return identity;
}

TlsIdentity Certificates::current(Millis now) {
  const std::lock_guard lock(mutex_);
  if (std::abs(now - checked_at_) < kCheckInterval) return current_;
  try {
    const TlsIdentity fresh = !directory_.empty() ? renewed(now)
                                                  : TlsIdentity{read_user_file(paths_.certificate, kMaxPemBytes),
                                                                read_user_file(paths_.key, kMaxPemBytes),
                                                                read_user_file(paths_.authority, kMaxPemBytes)};
    if (!Pair::read(fresh.certificate + "\n" + fresh.key).matches() || !Pair::read(fresh.authority).certificate) {
      throw Error(Code::kBadRequest,
                  "the TLS files must hold a certificate, its key without a password, and its authority, all in PEM");
    }
    // Only the certificates of that file are passed on to pods, whatever else it holds.
    if (fresh.authority.find("PRIVATE KEY") != std::string::npos)
      throw Error(Code::kBadRequest, paths_.authority + " must not hold a private key");
    current_ = fresh;
  } catch (const Error&) {
    if (current_.key.empty()) throw;
  }
  checked_at_ = now;
  return current_;
}

}  // namespace trainledger::system
