#pragma once

#include "services/engine/platform.h"
#include "services/kubernetes/client.h"

namespace trainledger::kubernetes {

struct AccessAction {
  std::string verb;
  std::string group;
  std::string resource;
  std::string subresource;
  std::string name;  // Of one object.
};

// Asks the API server who a token belongs to and what they may do, and remembers each answer briefly.
class Access {
 public:
  Access(Client& client, Millis remember_for) : client_(client), remember_for_(remember_for) {}

  // The user as a TokenReview describes it; null if the token is not valid, or not for this audience.
  Json user_of(const std::string& token, const std::string& audience = "");
  // An empty `ns` asks about all namespaces.
  bool allows(const Json& user, const AccessAction& action, const std::string& ns);
  // Since when the namespace that now has this name exists; 0 if none has.
  Millis namespace_created_at(const std::string& ns);

 private:
  Json remembered(const std::string& question, const std::function<Json()>& ask);
  Json review(const char* api_version, const char* kind, Json spec);

  Client& client_;
  Millis remember_for_;
  std::mutex mutex_;
  std::map<std::string, std::pair<Millis, Json>> answers_;  // By a digest of the question.
};

}  // namespace trainledger::kubernetes
