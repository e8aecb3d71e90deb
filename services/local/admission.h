#pragma once

#include "services/render/render.h"

namespace trainledger::local {

inline constexpr int64_t kMaxLocalPods = 512;

// Throws an Invalid error if a job cannot run on one machine. Returns what of it has no effect here.
std::vector<std::string> check_train_job(const Json& job, const Json& runtime);
// For a trial's job of either kind.
std::vector<std::string> check_legacy_job(const Json& job);
std::vector<std::string> check_trial_job(const Json& job, const render::Runtimes& runtimes);

}  // namespace trainledger::local
