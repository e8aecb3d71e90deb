#include "services/kubernetes/access.h"

#include "services/engine/clock.h"
#include "services/json/objects.h"
#include "services/system/crypto.h"

namespace trainledger::kubernetes {
namespace {

constexpr size_t kMaxAnswers = 20'000;

}  // namespace

Json Access::remembered(const std::string& question, const std::function<Json()>& ask) {
  const std::string key = system::hmac_hex("", question);
  const Millis now = engine::wall_time();
  const auto is_old = [&](const auto& item) { return std::abs(now - item.second.first) >= remember_for_; };
  {
    const std::lock_guard lock(mutex_);
    if (const auto known = answers_.find(key); known != answers_.end() && !is_old(*known)) return known->second.second;
  }
  Json answer;
  try {
    answer = ask();
  } catch (const Error& error) {
    // A refusal of us is not one of the caller.
    throw Error(Code::kUnavailable, std::string("access cannot be checked: ") + error.what());
  }
  const std::lock_guard lock(mutex_);
  if (answers_.size() >= kMaxAnswers && std::erase_if(answers_, is_old) < kMaxAnswers / 10) answers_.clear();
  answers_[key] = {now, answer};
  return answer;
}

Json Access::review(const char* api_version, const char* kind, Json spec) {
  const std::string body = dump({{"apiVersion", api_version}, {"kind", kind}, {"spec", std::move(spec)}});
  return remembered(body, [&] {
    return field(client_.call({.method = "POST", .target = path_of(api_version, kind), .body = body}), "status");
  });
}

Json Access::user_of(const std::string& token, const std::string& audience) {
  if (token.empty()) return nullptr;
  Json spec = {{"token", token}};
  if (!audience.empty()) spec["audiences"] = Json::array({audience});
  const Json status = review("authentication.k8s.io/v1", "TokenReview", std::move(spec));
  const bool valid =
      flag(field(status, "authenticated")) && (audience.empty() || holds(field(status, "audiences"), audience));
  return valid ? field(status, "user") : Json();
}

bool Access::allows(const Json& user, const AccessAction& action, const std::string& ns) {
  Json spec = pick(user, {"uid", "groups", "extra"});
  spec["user"] = field(user, "username");
  spec["resourceAttributes"] = {{"namespace", ns},
                                {"verb", action.verb},
                                {"group", action.group},
                                {"resource", action.resource},
                                {"subresource", action.subresource},
                                {"name", action.name}};
  return flag(field(review("authorization.k8s.io/v1", "SubjectAccessReview", std::move(spec)), "allowed"));
}

Millis Access::namespace_created_at(const std::string& ns) {
  return integer(remembered("namespace " + ns,
                            [&] { return Json(created_at(client_.find(path_of("v1", "Namespace", "", ns)))); }));
}

}  // namespace trainledger::kubernetes
