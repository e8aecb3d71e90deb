#include <spdlog/spdlog.h>

#include <sstream>

#include "services/codec/codec.h"
#include "services/json/mask.h"
#include "services/json/path.h"
#include "services/json/quantity.h"
#include "services/json/utf8.h"
#include "services/kinds/kinds.h"
#include "services/maintenance/import.h"
#include "services/maintenance/replay.h"
#include "services/maintenance/verify.h"
#include "services/model/mask.h"
#include "services/model/strings.h"
#include "services/output/event_file.h"
#include "services/output/patterns.h"
#include "services/output/reader.h"
#include "services/reduce/progress.h"
#include "services/render/legacy.h"
#include "services/render/manifest.h"
#include "services/render/render.h"
#include "services/render/trial.h"
#include "storage/sqlite/memory_store.h"
#include "tests/support/event_record.h"

// One program for every target; $TRAINLEDGER_FUZZ_TARGET names it. Refusing an input with an Error is right, unless the
// error blames us. Any other exception, and any broken `expect`, is a finding.
namespace trainledger::fuzz {
namespace {

void expect(bool holds, const char* what) {
  if (!holds) throw std::logic_error(what);
}

void manifests(const std::string& input) {
  const auto documents = render::read_manifests({{"input", input}}, "default");
  const auto runtimes = render::runtimes_with(render::builtin_runtimes(), documents);
  for (const auto& document : documents) {
    Json job = document.value;
    if (is_study_kind(kind_of(job)) && !render::template_source(job)) {
      const StudySpec spec = render::read_study(job);
      expect(spec.errors.empty(), "an admitted study is valid");
      job = render::sample_trial_job(job, spec);
    }
    if (kind_of(job) == names::kTrainJob) dump(masked(render::render_job(job, render::runtime_for(job, runtimes))));
    if (!is_legacy_kind(kind_of(job))) continue;
    dump(masked(render::render_legacy_job(job, {.gang_scheduler = "volcano"})));
    render::convert_legacy_job(job);
  }
}

void quantities(const std::string& input) {
  if (const auto amount = parse_quantity(input)) {
    for (const bool binary : {false, true})
      expect(parse_quantity(format_quantity(*amount, binary)) == amount, "a quantity survives its spelling");
  }
  if (const auto time = parse_time(input)) format_time(*time);
  if (const auto duration = parse_duration(input)) format_duration(*duration);
}

// Labels' selectors, and the paths that select in a trial's job.
void selectors(const std::string& input) {
  static const Json kJob =
      Json::parse(R"({"status": {"succeeded": 1, "conditions": [{"type": "Complete", "status": "True"}]}})");
  input.starts_with("status") ? path_matches(kJob, input) : Selector(input).matches({{"team", "vision"}});
}

// The first line is a trial's filter.
void metric_lines(const std::string& input) {
  MeasureRule rule{.objective = "loss", .first_mark = 1, .mark_factor = 3, .in_steps = true};
  if (const std::string filter = input.substr(0, std::min<size_t>(input.find('\n'), 100)); !filter.empty())
    rule.filters = {filter};
  Measurement measurement;
  for (const auto& rules : {output::OutputReader::Rules{}, {.trial = rule}, {.patterns = join(rule.filters, "")}}) {
    reduce::Progress progress;
    for (const Sample& sample : output::OutputReader(rules).read(input)) {
      expect(sample.metrics.size() <= 2 * kMaxMetrics && sample.percentage.value_or(0) <= 100,
             "a sample is within the limits");
      progress.add(sample, {"0", 1});
      for (const auto& [name, value] : sample.metrics)
        expect(name.size() <= kMaxMetricTextBytes && value.size() <= kMaxMetricTextBytes,
               "a metric is within the limits");
      for (const auto& [name, value] : sample.metrics)
        expect(name == to_utf8(name) && value == to_utf8(value), "a metric is text");
      measurement.add(rule, sample);
    }
  }
  expect(codec::decode<Measurement>(codec::encode(measurement)).marks == measurement.marks, "marks survive a snapshot");
  mask_text(to_utf8(input));
}

void failures(const std::string& input) {
  static const output::FailurePatterns kPatterns;
  const std::string cause = kPatterns.saved_output("pod", "node", input).cause;
  expect(cause.size() <= 2048 && !contains(cause, "\n") && cause == to_utf8(cause),
         "a cause is one short line of text");
}

// As it is, and as the content of a record, since chance never finds the right checksums.
void event_files(const std::string& input) {
  for (const std::string& file : {input, test::event_record(input)}) {
    std::vector<output::Scalar> whole, in_pieces;
    output::EventFileReader().read(file, whole);
    output::EventFileReader reader;
    for (size_t at = 0; at < file.size(); at += 7) reader.read(std::string_view(file).substr(at, 7), in_pieces);
    const std::string lines = output::scalar_lines(whole);
    expect(lines == output::scalar_lines(in_pieces), "it does not matter how a file is cut");
    for (const auto line : split(lines, '\n')) expect(Json::accept(line), "the scalars are lines of JSON");
  }
}

void watch_streams(const std::string& input) {
  std::istringstream stream(input);
  expect(Json::accept(maintenance::replay(stream, "input")), "a replay prints JSON");
}

void imports(const std::string& input) {
  std::istringstream stream(input);
  storage::MemoryStore store;
  maintenance::import_log(stream, "input", store);
  maintenance::verify(store);
}

}  // namespace
}  // namespace trainledger::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace trainledger;
  static const auto kTarget = [] {
    spdlog::set_level(spdlog::level::off);
    const std::map<std::string, void (*)(const std::string&)> targets = {
        {"manifests", fuzz::manifests},       {"quantities", fuzz::quantities},       {"selectors", fuzz::selectors},
        {"metric_lines", fuzz::metric_lines}, {"watch_streams", fuzz::watch_streams}, {"imports", fuzz::imports},
        {"failures", fuzz::failures},         {"event_files", fuzz::event_files}};
    const char* name = std::getenv("TRAINLEDGER_FUZZ_TARGET");
    return targets.at(name == nullptr ? "" : name);
  }();
  try {
    kTarget({data, data + size});
  } catch (const Error& error) {
    if (error.code() == Code::kInternal) throw;
  }
  return 0;
}
