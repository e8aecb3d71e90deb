#pragma once

#include "services/render/draft.h"

// Each applies the rules of one `mlPolicy` to a draft that has a trainer container. render.cc lists them.
namespace trainledger::render {

void apply_jax(Draft& draft);
void apply_torch(Draft& draft);

}  // namespace trainledger::render
