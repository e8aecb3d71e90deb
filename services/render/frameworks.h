#pragma once

#include "services/render/draft.h"

// Each applies the rules of one `mlPolicy` to a draft that has a trainer container. render.cc lists them.
namespace trainledger::render {

void apply_jax(Draft& draft);
void apply_mpi(Draft& draft);
void apply_torch(Draft& draft);
void apply_xgboost(Draft& draft);

// Part of Torch: `tune run` gets its recipe and config. `processes` is PET_NPROC_PER_NODE.
bool is_torchtune(const Draft& draft);
void apply_torchtune(Draft& draft, const std::string& processes);

// For any framework: the runtime's `podGroupPolicy`.
void apply_gang_policy(Draft& draft);

}  // namespace trainledger::render
