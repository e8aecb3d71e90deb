#pragma once

#include <mutex>

#include <set>
#include "services/model/time.h"
#include "services/system/files.h"

namespace trainledger::system {

struct SshKeyPair {
  std::string private_pem;
  std::string public_line;  // As in authorized_keys.
};

// ECDSA on P-521.
SshKeyPair make_ssh_key_pair();

// A new ZeroMQ CURVE key pair, in the file format that Flux reads.
std::string make_curve_certificate();

// All in PEM.
struct TlsIdentity {
  std::string certificate;
  std::string key;
  std::string authority;

  bool operator==(const TlsIdentity&) const = default;
};

// The certificate that we serve. Thread-safe.
class Certificates {
 public:
  // Our own for `hosts`, kept in `directory` and signed by an authority that is made once.
  Certificates(Path directory, std::set<std::string> hosts)
      : directory_(std::move(directory)), hosts_(std::move(hosts)) {}
  // Those in these files, which may be replaced at any time.
  explicit Certificates(TlsIdentity paths) : paths_(std::move(paths)) {}

  // Renews our own in the last third of their life. If that or the reading fails, the last good ones stay in use.
  TlsIdentity current(Millis now);

 private:
  TlsIdentity renewed(Millis now) const;

  Path directory_;
  std::set<std::string> hosts_;
  TlsIdentity paths_;
  std::mutex mutex_;
  TlsIdentity current_;
  Millis checked_at_ = 0;
};

}  // namespace trainledger::system
