#pragma once

#include "services/model/measure.h"
#include "services/render/draft.h"
#include "services/render/rules.h"

// An Experiment's `metricsCollectorSpec`. Those collectors that need more than the trial's output get a sidecar of our
// own binary, which prints what it collects.
namespace trainledger::render {

void default_collector(Json& collector);
void read_collector(const Json& collector, MeasureRule& rule, Rules& rules);

// Where the primary container needs a volume for the collector; empty if it needs none.
std::string collected_directory(const Json& collector);

// The containers and settings that a pod needs beside `main`, its container that trains; null if none.
Json collector_parts(const Json& collector, const MeasureRule& rule, const Json& main);
void add_collector_parts(const Json& parts, Json& pod_spec);

// A TrainJob cannot patch containers into its runtime, so it carries these parts in an annotation.
void add_annotated_collector(Draft& draft);

bool is_path_below_directory(const std::string& path);
std::string without_last_slash(std::string path);

}  // namespace trainledger::render
