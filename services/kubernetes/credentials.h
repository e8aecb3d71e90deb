#pragma once

#include <mutex>

#include "services/json/json.h"
#include "services/system/files.h"
#include "services/system/http_client.h"

namespace trainledger::kubernetes {

// Where the API server is and who we are to it. Files are read again, and plugins run again, as they expire.
class Credentials {
 public:
  // `path` lists files as $KUBECONFIG does; an empty one is that, else ~/.kube/config. An empty `context` is the
  // current one.
  static std::unique_ptr<Credentials> from_kubeconfig(const std::string& path, const std::string& context);
  static std::unique_ptr<Credentials> in_cluster();

  // `cluster` and `user` are as in a kubeconfig, whose paths are absolute.
  Credentials(Json cluster, Json user) : cluster_(std::move(cluster)), user_(std::move(user)) {}

  struct Current {
    system::HttpOptions http;
    std::string token;
  };
  Current current();

  std::string context_namespace;  // Empty if the kubeconfig names none.

  // The API server has refused them.
  void expire();

 private:
  void run_plugin(Current& current, Millis& expires_at) const;

  Json cluster_;
  Json user_;
  std::mutex mutex_;
  Current current_;
  Millis expires_at_ = 0;
};

// Of the pod that we run in.
std::string own_namespace();

// The proxy that HTTPS_PROXY (or HTTP_PROXY) and NO_PROXY choose for this URL, as in kubectl; empty for none.
std::string proxy_from_environment(const std::string& url);

}  // namespace trainledger::kubernetes
