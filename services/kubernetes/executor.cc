#include "services/kubernetes/executor.h"

#include <fmt/core.h>

#include "services/codec/observations.h"
#include "services/engine/clock.h"
#include "services/json/objects.h"
#include "services/json/utf8.h"
#include "services/kubernetes/kinds.h"
#include "services/model/error.h"
#include "services/model/strings.h"
#include "services/render/population.h"
#include "services/system/crypto.h"
#include "services/system/keys.h"

namespace trainledger::kubernetes {
namespace {

using Action = Effect::Action;

constexpr const char* kAsOurs = "?fieldManager=trainledger";

// Keys are made here, and go nowhere but to the API server.
void add_keys(Json& secret) {
  if (field(secret, "type") == names::kCurveSecretType) {
    secret["data"] = {{"curve.cert", system::base64_encode(system::make_curve_certificate())}};
    return;
  }
  const system::SshKeyPair pair = system::make_ssh_key_pair();
  secret["data"] = {{"ssh-privatekey", system::base64_encode(pair.private_pem)},
                    {"ssh-publickey", system::base64_encode(pair.public_line)}};
}

// An object that is invalid stays so. A quota, a missing right or a policy can change. Kueue's hooks have the names
// of JobSet's, and deny for want of an owner while their cache lags.
bool is_permanent(const Effect& effect, const Error& error) {
  const Code code = error.code();
  const bool invalid =
      contains(error.what(), "denied the request") || contains(error.what(), "ValidatingAdmissionPolicy")
          ? contains(error.what(), "vjobset.kb.io\"") && error.code() != Code::kNotFound
          : code == Code::kInvalid || code == Code::kTooLarge || code == Code::kBadRequest;
  return invalid && effect.action == Action::kCreate && effect.kind != names::kService;
}

}  // namespace

void Executor::carry_out(const engine::Round& round, bool train_jobs, const std::vector<std::string>& other_kinds) {
  if (!train_jobs && other_kinds.empty()) return queue_.cancel("", [](const std::string&) { return false; });
  for (const auto* changed : {&round.changed, &round.changed_studies}) {
    for (const auto& uid : *changed)
      queue_.cancel(uid + " ", [&](const std::string& key) { return round.wants(uid, key); });
  }
  const auto enqueue_if_ours = [&](const Effect& effect, const auto& owner, bool is_fresh = false) {
    const std::string kind = owner.kind() == names::kBatchJob ? names::kExperiment : owner.kind();
    if (kind == names::kTrainJob ? train_jobs : std::ranges::count(other_kinds, kind) > 0)
      enqueue({effect, owner.head, owner.status->conditions, is_fresh});
  };
  if (const std::lock_guard lock(mutex_); !may_have_secret_.empty()) {
    for (const auto& uid : round.changed) {
      if (const reduce::Job& job = round.jobs.at(uid); job.outcome || job.deleted_at != 0) may_have_secret_.erase(uid);
    }
  }
  for (const auto& [uid, effect] : round.effects) {
    const reduce::Job& job = round.jobs.at(uid);
    enqueue_if_ours(effect, job.object,
                    !job.has_job_set() && job.first_position > first_head_ && job.created_at >= started_at_);
  }
  for (const auto& [study, effect] : round.study_effects) enqueue_if_ours(effect, study->object);
}

void Executor::enqueue(Order order) {
  const std::string key = order.owner->metadata.uid + " " + order.effect.key();
  queue_.add(key, [this, order = std::move(order)](const std::stop_token& stop) { execute(order, stop); });
}

void Executor::execute(const Order& order, const std::stop_token& stop) {
  const Effect& effect = order.effect;
  Json object;
  try {
    if (effect.kind == names::kSecret && effect.action == Action::kCreate) {
      create_secret(order, stop);
    } else if (effect.kind == names::kChildJobs) {
      delete_child_jobs(order, stop);
    } else {
      object = effect.action == Action::kCreate ? create(order, stop) : change(order, stop);
    }
  } catch (const Error& error) {
    // Without an answer the outcome is unknown, and one that is gone or replaced will be seen to be.
    const bool overtaken =
        effect.action != Action::kCreate && (error.code() == Code::kNotFound || error.code() == Code::kConflict);
    if (overtaken) return;
    if (error.code() == Code::kUnavailable || error.code() == Code::kTooManyRequests ||
        effect.action == Action::kUpdateStatus || is_study_kind(effect.kind))
      throw;
    return sink_({engine::Report{order.owner->metadata.uid,
                                 EffectFailed{{effect.key(), static_cast<int>(error.code()),
                                               shorten(error.what(), 2048), is_permanent(effect, error)}}}});
  }
  // A kind that is watched tells of itself. Recording the answer now closes the gap in which it could be made twice.
  if (auto seen = observation_of(object)) {
    sink_({std::move(*seen)});
  } else if (effect.action == Action::kCreate ? effect.kind != names::kService : effect.kind == names::kChildJobs) {
    sink_({engine::Report{order.owner->metadata.uid, EffectDone{effect.key()}}});
  }
  if (effect.action == Action::kUpdateStatus && effect.uid == order.owner->metadata.uid) announce(order, stop);
}

// Gives it our image, and makes the claim that it shares with the study's other trials.
Json Executor::prepare_trial_job(const Order& order, const std::stop_token& stop) {
  const std::string_view body = order.effect.body.text();
  Json job = parse_json(replace_all(body, names::kOwnImage, own_image_), "a trial's job");
  if (own_image_.empty() &&
      (contains(body, names::kOwnImage) || !annotation_of(job, names::kCollectorAnnotation).empty()))
    throw Error(Code::kForbidden, "its collector runs trainledger's own image, so the service needs --own-image");
  if (const Json claim = render::checkpoint_claim(tree_of(order.owner), job); !claim.is_null()) {
    const HttpResponse response = client_.send(
        {.method = "POST", .target = path_of("v1", names::kClaim, namespace_of(claim)) + kAsOurs, .body = dump(claim)},
        stop);
    if (!response.ok() && response.status != 409) response.raise();
    // That of an earlier study of this name is about to go.
    const Json present = response.ok() ? Json() : client_.call({.target = path_of(claim)}, stop);
    const Json& owner = entry(field(present, "metadata", "ownerReferences"), order.owner->kind, "kind");
    if (is_terminating(present) || (!owner.is_null() && field(owner, "uid") != order.owner->metadata.uid))
      throw Error(Code::kConflict, fmt::format("the claim {} is still that of an earlier study", name_of(claim)));
  }
  return job;
}

Json Executor::create(const Order& order, const std::stop_token& stop) {
  const Effect& effect = order.effect;
  const std::string& ns = order.owner->metadata.ns;
  const Json trial_job = is_job_kind(effect.kind) ? prepare_trial_job(order, stop) : Json();
  try {
    return client_.call(
        {.method = "POST",
         .target = path_of(text_or(field(trial_job, "apiVersion"), effect.api_version), effect.kind, ns) + kAsOurs,
         .body = trial_job.is_null() ? std::string(effect.body.text()) : dump(trial_job)},
        stop);
  } catch (const Error& error) {
    if (error.code() != Code::kConflict) throw;
  }
  if (effect.kind == names::kService) return nullptr;  // We may not read it, and need not.
  const Json object = tree_of(effect.body);
  Json existing = client_.call({.target = path_of(object)}, stop);
  if (entry(field(existing, "metadata", "ownerReferences"), order.owner->metadata.uid, "uid").is_null()) {
    throw Error(Code::kConflict, "one of that name exists, and belongs to something else");
  }
  const auto differs = [&](const char* key) {
    return field(object, "spec").contains(key) && field(existing, "spec", key) != field(object, "spec", key);
  };
  if (effect.kind == names::kPodGroup && (differs("queue") || differs("minMember"))) {
    const Json patch = {{"metadata", {{"uid", uid_of(existing)}}}, {"spec", object["spec"]}};
    client_.call(
        {.method = "PATCH", .target = path_of(object) + kAsOurs, .body = dump(patch), .content_type = kMergePatch},
        stop);
  }
  return existing;
}

// We may not read Secrets, so whose one is has to be worked out. One that we cannot have made is that of an earlier job
// of this name, and will soon be collected as garbage.
void Executor::create_secret(const Order& order, const std::stop_token& stop) {
  Json secret = tree_of(order.effect.body);
  add_keys(secret);
  std::unique_lock lock(mutex_);
  const bool is_first = may_have_secret_.insert(order.owner->metadata.uid).second;
  lock.unlock();
  const HttpResponse response = client_.send(
      {.method = "POST", .target = path_of("v1", names::kSecret, namespace_of(secret)) + kAsOurs, .body = dump(secret)},
      stop);
  const bool may_be_ours = !is_first || !order.is_fresh;
  if (response.ok() || (response.status == 409 && may_be_ours)) return;
  lock.lock();
  if (is_first && response.status < 500) may_have_secret_.erase(order.owner->metadata.uid);
  if (response.status == 409) throw Error(Code::kConflict, "one of that name exists, and belongs to something else");
  response.raise();
}

// Those that have ended stay, or they would run again.
void Executor::delete_child_jobs(const Order& order, const std::stop_token& stop) {
  const std::string& ns = order.owner->metadata.ns;
  const std::string query =
      system::query_string({{"labelSelector", fmt::format("{}={}", names::kJobSetNameLabel, order.effect.name)}});
  client_.list(
      {.target = path_of(names::kBatchApi, names::kBatchJob, ns) + query},
      [&](const Json& page) {
        for (const Json& child : field(page, "items")) {
          if (entry(field(child, "metadata", "ownerReferences"), order.effect.uid, "uid").is_null() ||
              field(condition(child, "Complete"), "status") == "True" ||
              field(condition(child, "Failed"), "status") == "True")
            continue;
          const HttpResponse response = client_.send(
              deletion_of(path_of(names::kBatchApi, names::kBatchJob, ns, name_of(child)), uid_of(child)), stop);
          if (!response.ok() && response.status != 404 && response.status != 409) response.raise();
        }
      },
      stop);
}

// For an object that was never seen, and that we may only list.
std::string Executor::uid_if_owned(const Order& order, const std::stop_token& stop) {
  const Effect& effect = order.effect;
  const Json found = client_.call({.target = path_of(effect.api_version, effect.kind, order.owner->metadata.ns) +
                                             system::query_string({{"fieldSelector", "metadata.name=" + effect.name}})},
                                  stop);
  for (const Json& object : field(found, "items")) {
    if (!entry(field(object, "metadata", "ownerReferences"), order.owner->metadata.uid, "uid").is_null())
      return uid_of(object);
  }
  return "";
}

Json Executor::change(const Order& order, const std::stop_token& stop) {
  const Effect& effect = order.effect;
  const bool is_trial = is_study_kind(order.owner->kind) && is_job_kind(effect.kind);
  const std::string path = path_of(is_trial ? served_version(client_, effect.kind, stop) : effect.api_version,
                                   effect.kind, order.owner->metadata.ns, effect.name);
  if (effect.action == Action::kDelete) {
    const std::string uid = effect.uid.empty() ? uid_if_owned(order, stop) : effect.uid;
    if (!uid.empty()) client_.call(deletion_of(path, uid, tree_of(effect.body)), stop);
    return nullptr;
  }
  const bool status = effect.action == Action::kUpdateStatus;
  const Json body = tree_of(effect.body);
  if (!status && body.is_object()) {
    // One that was never seen is named by its owner.
    const Json object = client_.call({.target = path}, stop);
    if (effect.uid.empty() &&
        entry(field(object, "metadata", "ownerReferences"), text(field(body, "owner")), "uid").is_null())
      return nullptr;
    Json patch = field(body, "merge");
    patch["metadata"]["uid"] = text_or(effect.uid, uid_of(object));
    return client_.call({.method = "PATCH", .target = path + kAsOurs, .body = dump(patch), .content_type = kMergePatch},
                        stop);
  }
  Json patch = status ? Json::array({Json{{"op", "add"}, {"path", "/status"}, {"value", body}}}) : body;
  patch.insert(patch.begin(), Json{{"op", "test"}, {"path", "/metadata/uid"}, {"value", effect.uid}});
  // Unlike a failed test, this is refused as a conflict.
  if (effect.version != 0)
    patch.push_back(
        {{"op", "replace"}, {"path", "/metadata/resourceVersion"}, {"value", std::to_string(effect.version)}});
  return client_.call({.method = "PATCH",
                       .target = path + (status ? "/status" : "") + kAsOurs,
                       .body = dump(patch),
                       .content_type = kJsonPatch},
                      stop);
}

// A Kubernetes Event for each new condition that calls for attention. Its name makes a repeat harmless.
void Executor::announce(const Order& order, const std::stop_token& stop) {
  const Json status = tree_of(order.effect.body);
  for (const Json& now : field(status, "conditions")) {
    const std::string& type = text(field(now, "type"));
    const bool calls_for_attention = type == "Failed" || type == "Suspended" || type == names::kStuckCondition;
    const auto is_known = [&](const Condition& known) {
      return known.type == type && known.status == "True" && known.reason == text(field(now, "reason"));
    };
    if (field(now, "status") != "True" || !calls_for_attention || std::ranges::any_of(order.conditions, is_known))
      continue;
    const Json job = tree_of(order.owner);
    const std::string digest = system::hmac_hex(uid_of(job), dump(pick(now, {"type", "reason", "lastTransitionTime"})));
    const std::string time = format_time(whole_seconds(engine::wall_time()));
    Json about = pick(field(job, "metadata"), {"name", "namespace", "uid"});
    about.update(pick(job, {"apiVersion", "kind"}));
    const Json event = {{"metadata", {{"name", name_of(job) + "." + digest.substr(0, 16)}}},
                        {"involvedObject", about},
                        {"type", type == "Suspended" ? "Normal" : "Warning"},
                        {"reason", field(now, "reason")},
                        {"message", field(now, "message")},
                        {"source", {{"component", names::kOurComponent}}},
                        {"reportingComponent", names::kOurComponent},
                        {"firstTimestamp", time},
                        {"lastTimestamp", time},
                        {"count", 1}};
    const HttpResponse response = client_.send(
        {.method = "POST", .target = path_of("v1", names::kEvent, namespace_of(job)), .body = dump(event)}, stop);
    if (!response.ok() && response.status != 409) response.raise();
  }
}

}  // namespace trainledger::kubernetes
