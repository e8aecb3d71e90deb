#pragma once

#include "services/kinds/manifests.h"
#include "services/model/study_spec.h"

namespace trainledger::render {

// Takes an object as a cluster holds it, whatever is wrong with it.
StudySpec read_study(const Json& study);

// The study's spec with its defaults; null if it is not valid.
Json spec_with_defaults(const Json& study);

}  // namespace trainledger::render
