#include <gmock/gmock.h>

#include "api/rest_api.h"
#include "services/kubernetes/credentials.h"
#include "services/local/local_platform.h"
#include "services/system/keys.h"
#include "storage/sqlite/memory_store.h"
#include "tests/support/fixtures.h"

namespace trainledger::test {
namespace {

TEST(LocalAccess, OffLoopbackOnlyTheHealthChecksAreOpen) {
  const TemporaryDirectory directory;
  const storage::MemoryStore store;
  const local::Machine machine{local::Directory(directory / "d")};
  local::LocalPlatform platform(machine, "right", nullptr);
  api::RestApi rest({store, platform, nullptr}, /*loopback_only=*/false);
  const auto status = [&](const char* target, const std::string& token) {
    return rest.handle({"GET", target, {{"host", "ledger.example.com"}, {"authorization", "Bearer " + token}}}).status;
  };
  for (const char* target :
       {"/", "/api/v1/jobs", "/api/v1/events", "/api/v1/nodes", "/api/v1/runtimes", "/metrics", "/openapi.json"}) {
    EXPECT_EQ(status(target, "wrong"), 401) << target;
    EXPECT_EQ(status(target, machine.directory.pod_token("default", "train", "1")), 403) << target;
    EXPECT_EQ(status(target, "right"), 200) << target;
  }
  EXPECT_EQ(status("/healthz", ""), 200);
  EXPECT_EQ(status("/readyz", ""), 200);
}

TEST(Proxy, IsChosenAsKubectlWould) {
  ::setenv("HTTPS_PROXY", "http://proxy.example.com:3128", 1);
  ::setenv("NO_PROXY", "10.96.0.0/12, .internal.example.com,other.example.com:6443", 1);
  for (const char* direct : {"https://127.0.0.1:6443", "https://10.100.0.1", "https://api.internal.example.com:443",
                             "https://other.example.com:6443"}) {
    EXPECT_EQ(kubernetes::proxy_from_environment(direct), "") << direct;
  }
  for (const char* proxied :
       {"https://10.112.0.1", "https://notinternal.example.com", "https://other.example.com:443"}) {
    EXPECT_EQ(kubernetes::proxy_from_environment(proxied), "http://proxy.example.com:3128") << proxied;
  }
  ::unsetenv("HTTPS_PROXY");
  ::unsetenv("NO_PROXY");
}

TEST(Certificates, AreKeptAcrossRestartsAndRenewedUnderTheSameAuthority) {
  constexpr Millis kDay = 24 * kHour;
  const TemporaryDirectory directory;
  const auto at = [&](Millis time, const char* host = "ledger.example.com") {
    return system::Certificates(directory / "tls", {host}).current(time);
  };
  const system::TlsIdentity first = at(kStart);
  EXPECT_TRUE(at(kStart + 59 * kDay) == first);
  const system::TlsIdentity renewed = at(kStart + 61 * kDay);
  EXPECT_NE(renewed.certificate, first.certificate);
  EXPECT_EQ(renewed.authority, first.authority);
  EXPECT_NE(at(kStart + 61 * kDay, "127.0.0.1").certificate, renewed.certificate);
}

}  // namespace
}  // namespace trainledger::test
