#pragma once

#include <algorithm>
#include "services/model/strings.h"

// How the pods of a job of replicas are told apart.
namespace trainledger::legacy {

// How the stock operator labels the pods of this kind.
std::string controller_of(std::string_view kind);

// Among all of the job's pods.
int64_t rank_of(const auto& replicas, std::string_view type, int64_t index) {
  const auto found = std::ranges::find_if(replicas, [&](const auto& some) { return some.type == type; });
  return std::clamp<int64_t>(index, 0, INT32_MAX) + (found == replicas.end() ? 0 : found->first_rank);
}

// What all pods of one type have, and clients find them by.
StringMap labels_of(std::string_view kind, const std::string& job, std::string_view type);

}  // namespace trainledger::legacy
