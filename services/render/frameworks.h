#pragma once

#include "services/render/draft.h"
#include "services/render/render.h"

// Each applies the rules of one `mlPolicy` to a draft, which but for MPI has a trainer container. render.cc lists them.
namespace trainledger::render {

void apply_flux(Draft& draft);
void apply_jax(Draft& draft);
void apply_mpi(Draft& draft);
void apply_torch(Draft& draft);
void apply_xgboost(Draft& draft);

// Part of Torch: `tune run` gets its recipe and config. `processes` is PET_NPROC_PER_NODE.
bool is_torchtune(const Draft& draft);
void apply_torchtune(Draft& draft, const std::string& processes);

// For any framework: the runtime's `podGroupPolicy`. The group is the job's first `members` pods.
void apply_gang_policy(Draft& draft, int64_t members = INT64_MAX);

// Lets the pods of this replicated job report their progress, if `options` has an address for it.
void add_progress_reporting(Draft& draft, Json& replicated, const Options& options);

// The draft's objects, in the order of `render_job`. Throws its errors, if it has any.
Json finish(Draft& draft);

}  // namespace trainledger::render
