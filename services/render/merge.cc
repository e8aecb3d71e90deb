#include "services/render/merge.h"

#include <algorithm>

namespace trainledger::render {
namespace {

// The field by which a list's entries are matched; empty if the list is replaced whole.
std::string_view merge_key(std::string_view list) {
  if (list == "volumeMounts") return "mountPath";
  for (const char* named :
       {"replicatedJobs", "containers", "initContainers", "env", "volumes", "imagePullSecrets", "schedulingGates"}) {
    if (list == named) return "name";
  }
  return {};
}

size_t index_of(const Json& list, const Json& item, std::string_view key) {
  const auto same = [&](const Json& other) { return field(other, key) == field(item, key); };
  return std::find_if(list.begin(), list.end(), same) - list.begin();
}

Json merge_list(const Json& original, const Json& patch, std::string_view key) {
  Json merged = Json::array();
  size_t next = 0;
  const auto keep_untouched_before = [&](size_t end) {
    for (; next < end; ++next) {
      if (index_of(patch, original[next], key) == patch.size()) merged.push_back(original[next]);
    }
  };
  for (const Json& change : patch) {
    const size_t index = index_of(original, change, key);
    if (index == original.size()) {
      merged.push_back(change);
      continue;
    }
    keep_untouched_before(index);
    merged.push_back(original[index]);
    strategic_merge(merged.back(), change);
  }
  keep_untouched_before(original.size());
  return merged;
}

}  // namespace

void strategic_merge(Json& target, const Json& patch) {
  for (const auto& item : patch.items()) {
    const Json& change = item.value();
    if (change.is_null() || (change.is_array() && change.empty())) continue;
    Json& current = target[item.key()];
    const std::string_view key = merge_key(item.key());
    if (current.is_object() && change.is_object()) {
      strategic_merge(current, change);
    } else if (!current.is_array() || !change.is_array() || key.empty()) {
      current = change;
    } else if (item.key() == "replicatedJobs") {
      // Their order is the order of start-up, so it stays the runtime's.
      for (Json& replicated : current) strategic_merge(replicated, entry(change, text(field(replicated, key))));
    } else {
      current = merge_list(current, change, key);
    }
  }
}

std::string unused_name(const Json& list, const std::string& wanted) {
  std::string name = wanted;
  for (int number = 2; !entry(list, name).is_null(); ++number) name = wanted + "-" + std::to_string(number);
  return name;
}

void upsert(Json& list, Json item, std::string_view key) {
  const size_t index = index_of(list, item, key);
  list[index] = std::move(item);
}

}  // namespace trainledger::render
