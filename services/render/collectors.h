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

// Adds what a pod needs beside `main`, its container that trains. That may then have moved.
void add_collector(const Json& collector, const MeasureRule& rule, const Json& main, Json& pod_spec);

// A TrainJob cannot patch containers into its runtime, so it carries the sidecar's arguments in an annotation. Anyone
// may write that, so it can ask for nothing but our own sidecar.
void annotate_with_collector(const Json& collector, const MeasureRule& rule, Json& train_job);
void add_annotated_collector(Draft& draft, const std::string& own_image);

bool is_path_below_directory(const std::string& path);
std::string without_last_slash(std::string path);

}  // namespace trainledger::render
