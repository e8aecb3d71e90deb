#include "services/kubernetes/user_token.h"

#include <fmt/core.h>

#include "services/json/objects.h"
#include "services/kinds/kinds.h"
#include "services/kubernetes/client.h"
#include "services/system/crypto.h"

namespace trainledger::kubernetes {
namespace {

constexpr const char* kRbacGroup = "rbac.authorization.k8s.io";
constexpr int64_t kUserTokenSeconds = 3600;

Json post_review(Client& client, const std::string& api_version, const char* kind, Json spec) {
  Json review = {{"apiVersion", api_version}, {"kind", kind}};
  if (!spec.is_null()) review["spec"] = std::move(spec);
  return client.call({.method = "POST", .target = path_of(api_version, kind), .body = dump(review)})["status"];
}

// Of the rights that a caller of the API can use, those that `own_rules` grant.
Json usable_rules(const Json& own_rules) {
  std::vector<std::pair<std::string, std::string>> resources = {{"", "pods/log"},
                                                                {"", "configmaps"},
                                                                {"", "secrets"},
                                                                {"", "persistentvolumeclaims"},
                                                                {names::kTrainerGroup, "trainingruntimes"},
                                                                {"kueue.x-k8s.io", "workloads"}};
  for (const auto& name : kinds_where(is_manageable_kind))
    resources.emplace_back(find_kind(name)->group(), find_kind(name)->plural());
  Json rules = Json::array();
  for (const auto& resource : resources) {
    Json verbs = Json::array();
    for (const char* verb : {"get", "list", "create", "patch", "delete"}) {
      const auto grants = [&](const Json& rule) {
        const auto covers = [&](const char* part, std::string_view wanted) {
          return holds(field(rule, part), wanted) || holds(field(rule, part), "*");
        };
        return covers("apiGroups", resource.first) && covers("resources", resource.second) && covers("verbs", verb) &&
               field(rule, "resourceNames").empty();
      };
      const bool is_needed = resource.second != "secrets" || verb != std::string_view("list");
      if (is_needed && std::any_of(own_rules.begin(), own_rules.end(), grants)) verbs.push_back(verb);
    }
    if (!verbs.empty())
      rules.push_back({{"apiGroups", {resource.first}}, {"resources", {resource.second}}, {"verbs", verbs}});
  }
  return rules;
}

std::string token_of_stand_in(Client& client, const std::string& ns) {
  const std::string user = text(
      field(post_review(client, "authentication.k8s.io/v1", "SelfSubjectReview", nullptr), "userInfo", "username"));
  const std::string name = "trainledger-" + system::sha256_hex(user).substr(0, 10);
  const auto put = [&](const std::string& api_version, const char* kind, Json object) {
    object.update({{"apiVersion", api_version},
                   {"kind", kind},
                   {"metadata", {{"name", name}, {"namespace", ns}, {"annotations", {{"trainledger/user", user}}}}}});
    client.call({.method = "PATCH",
                 .target = path_of(object) + "?fieldManager=trainledger-token&force=true",
                 .body = dump(object),
                 .content_type = "application/apply-patch+yaml"});
  };
  const Json own = post_review(client, "authorization.k8s.io/v1", "SelfSubjectRulesReview", {{"namespace", ns}});
  const std::string rbac = std::string(kRbacGroup) + "/v1";
  put(rbac, "Role", {{"rules", usable_rules(field(own, "resourceRules"))}});
  put(rbac, "RoleBinding",
      {{"roleRef", {{"apiGroup", kRbacGroup}, {"kind", "Role"}, {"name", name}}},
       {"subjects", Json::array({Json{{"kind", "ServiceAccount"}, {"name", name}, {"namespace", ns}}})}});
  put("v1", "ServiceAccount", {{"automountServiceAccountToken", false}});
  const Json answer = client.call({.method = "POST",
                                   .target = path_of("v1", "ServiceAccount", ns, name) + "/token",
                                   .body = dump({{"spec", {{"expirationSeconds", kUserTokenSeconds}}}})});
  return text(field(answer, "status", "token"));
}

}  // namespace

std::string user_token(std::unique_ptr<Credentials> credentials, const std::string& ns) {
  const Credentials::Current current = credentials->current();
  if (!current.token.empty()) return current.token;
  if (current.http.certificate.empty())
    throw Error(Code::kUnauthorized,
                "the kubeconfig's user has no token and no certificate; give a token with --token");
  try {
    Client client(std::move(credentials), /*requests_per_second=*/100);
    return token_of_stand_in(client, ns);
  } catch (const Error& error) {
    throw Error(
        Code::kUnauthorized,
        fmt::format("the kubeconfig's user has no token, and none could be requested in namespace {} ({}); give "
                    "one with --token, such as from `kubectl create token`",
                    ns, error.what()));
  }
}

}  // namespace trainledger::kubernetes
