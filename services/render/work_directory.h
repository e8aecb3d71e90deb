#pragma once

#include "services/render/draft.h"
#include "services/render/render.h"

namespace trainledger::render {

// On a cluster: gives the trainer a directory for its code and its outputs, if the job has a snapshot or a claim.
void add_work_directory(Draft& draft, const Options& options);

// "pvc://CLAIM/DIRECTORY" for a JobSet that was given such a directory on a claim; else empty.
std::string output_address(const Json& job_set);

}  // namespace trainledger::render
