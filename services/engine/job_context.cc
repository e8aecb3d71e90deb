#include "services/engine/job_context.h"

#include "services/model/strings.h"

namespace trainledger::engine {

void JobContext::take(const Listed& listed) {
  const std::string prefix = key_prefix(listed.kind, listed.ns);
  std::erase_if(objects_, [&](const auto& item) {
    return item.first.starts_with(prefix) && !listed.uids.contains(item.second.uid);
  });
  listed_.insert(prefix);
  if (listed.kind == names::kNode) {
    std::erase_if(nodes_, [&](const auto& item) { return !listed.uids.contains(item.second); });
    count_not_ready();
  }
  for (const auto& [stream, keys] : interests_) recorder_.ledger().touch(stream);
}

void JobContext::take(Observation seen) {
  const std::string key = object_key(seen.kind, seen.ns, seen.name);
  const auto known = objects_.find(key);
  if (known != objects_.end() && !seen.rewound && seen.version != 0 && seen.version < known->second.version) return;
  const bool is_node = seen.kind == names::kNode;
  // A healthy node comes as deleted, with a note that is empty.
  if (is_node && std::holds_alternative<Note>(seen.state)) {
    nodes_[seen.name] = seen.uid;
  } else if (is_node) {
    nodes_.erase(seen.name);
  }
  if (!seen.deleted) {
    seen.owners.clear();
    objects_[key] = std::move(seen);
  } else {
    listed_.insert(key_prefix(seen.kind, seen.ns));
    if (objects_.erase(key) == 0) return;
  }
  if (is_node) count_not_ready();
  for (auto next = interested_.lower_bound({key, ""}); next != interested_.end() && next->first == key; ++next) {
    recorder_.ledger().touch(next->second);
  }
}

void JobContext::count_not_ready() {
  const std::string prefix = key_prefix(names::kNode, "");
  not_ready_ = 0;
  for (auto next = objects_.lower_bound(prefix); next != objects_.end() && next->first.starts_with(prefix); ++next)
    not_ready_ += state_as<Note>(next->second.state).reason == reasons::kNodeNotReady ? 1 : 0;
}

void JobContext::show(const reduce::Job& job) {
  if (auto keys = reduce::context_of(job); keys != interests_[job.uid]) {
    forget(job.uid);
    for (const auto& key : keys) interested_.emplace(key, job.uid);
    interests_[job.uid] = std::move(keys);
  }
  for (const auto& key : interests_[job.uid]) {
    const auto parts = split(key, '/');
    const auto found = objects_.find(key);
    if (found != objects_.end()) {
      recorder_.record(job.uid, found->second);
    } else if (parts.size() == 3 &&
               std::ranges::any_of(listed_, [&](const auto& prefix) { return key.starts_with(prefix); })) {
      recorder_.record(job.uid, {.kind = std::string(parts[0]), .name = std::string(parts[2]), .deleted = true});
    }
  }
}

void JobContext::forget(const std::string& stream) {
  for (const auto& key : interests_[stream]) interested_.erase({key, stream});
  interests_.erase(stream);
}

}  // namespace trainledger::engine
