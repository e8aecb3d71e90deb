#include <fmt/core.h>
#include <fstream>
#include "services/cli/command.h"
#include "services/cli/flags.h"
#include "services/cli/inputs.h"
#include "services/cli/terminal.h"
#include "services/json/utf8.h"
#include "services/model/mask.h"
#include "services/model/patterns.h"
#include "services/output/event_file.h"
#include "services/output/patterns.h"
#include "services/output/reader.h"
#include "services/reduce/progress.h"
#include "services/reduce/work.h"

namespace trainledger::cli {
namespace {

constexpr size_t kBlockBytes = size_t{1} << 20U;

struct ParseFlags {
  std::string input;
  std::vector<std::string> patterns;
  std::optional<int64_t> exit_code;
  std::string output;

  void add_to(CLI::App& app) {
    app.add_option("file", input, "The file, or - for stdin")->required();
    app.add_option("--pattern", patterns, "A pattern, as in the annotation trainledger/metric-patterns")
        ->allow_extra_args(false);
    app.add_option("--exit-code", exit_code, "Also say why the program failed, if it ended with this code");
    add_output(app, output);
  }
};

// What a job with this output would have.
class Findings {
 public:
  void add(const std::vector<Sample>& samples) {
    for (const Sample& sample : samples) {
      for (const auto& [name, value] : sample.settings) settings_[name] = value;
      if (!sample.checkpoint.empty()) {
        const auto step = reduce::step_of_checkpoint(sample, progress_.latest.step);
        work_.add_checkpoint({sample.checkpoint, step}, /*is_whole=*/true);
      }
      if (sample.has_progress()) progress_.add(sample, {std::to_string(sample.rank.value_or(0)), 1});
      for (const auto& [name, value] : sample.metrics) points_[{name, sample.rank}].emplace_back(sample.step, value);
    }
  }

  Json as_json() const {
    const auto or_null = [](const std::optional<int64_t>& number) { return number ? Json(*number) : Json(); };
    Json curves = Json::array();
    StringMap values = settings_;
    for (const auto& [key, points] : points_) {
      if (points.size() == 1) values[key.first] = points.front().second;
    }
    for (const auto& [key, points] : points_) {
      if (points.size() == 1) continue;
      values.erase(key.first);
      Json& curve = curves.emplace_back(Json{{"name", key.first}});
      if (key.second) curve["rank"] = *key.second;
      for (const auto& [step, value] : points) curve["points"].push_back({{"step", or_null(step)}, {"value", value}});
    }
    Json found = {{"curves", std::move(curves)},
                  {"values", values},
                  {"step", or_null(progress_.latest.step)},
                  {"percentage", or_null(progress_.latest.percentage)}};
    if (const auto checkpoint = work_.newest_checkpoint())
      found["checkpoint"] = {{"path", checkpoint->path}, {"step", or_null(checkpoint->step)}};
    return found;
  }

 private:
  std::map<std::pair<std::string, std::optional<int64_t>>, std::vector<std::pair<std::optional<int64_t>, std::string>>>
      points_;
  StringMap settings_;
  reduce::Progress progress_;
  reduce::Work work_;
};

Json failure_in(std::string_view last_output, std::optional<int64_t> exit_code) {
  const auto is_uncaught = [](const output::Incident& incident) { return incident.progress_after == 0; };
  if (exit_code ? *exit_code == 0 : std::ranges::none_of(output::ending_of(last_output).incidents, is_uncaught))
    return nullptr;
  const OutputSaved saved = output::FailurePatterns().saved_output("", "", last_output, exit_code.value_or(1));
  const PatternMatch match = saved.match.value_or(
      PatternMatch{.failure_class = exit_code.value_or(1) < 128 ? FailureClass::kCode : FailureClass::kUnknown});
  return {{"cause", mask_text(saved.cause)},
          {"class", name_of(match.failure_class)},
          {"pattern", match.name},
          {"hint", match.hint},
          {"rank", saved.rank.value_or(0)}};
}

std::string as_text(const Json& found) {
  const auto at = [](const Json& point) {
    return text(point["value"]) + (point["step"].is_null() ? "" : fmt::format(" at step {}", integer(point["step"])));
  };
  std::vector<Row> curves = {{"CURVE", "POINTS", "FIRST", "LAST"}}, values = {{"VALUE", ""}};
  for (const Json& curve : found["curves"]) {
    const Json& points = curve["points"];
    const std::string rank = curve.contains("rank") ? fmt::format(" (rank {})", integer(curve["rank"])) : "";
    curves.push_back(
        {printable(text(curve["name"])) + rank, std::to_string(points.size()), at(points.front()), at(points.back())});
  }
  for (const auto& [name, value] : string_map(found["values"])) values.push_back({printable(name), value});
  std::string shown = curves.size() > 1 ? table(curves) : "No curves.\n";
  if (values.size() > 1) shown += "\n" + table(values);
  if (!found["percentage"].is_null()) shown += fmt::format("\nProgress: {}%\n", integer(found["percentage"]));
  if (found.contains("checkpoint"))
    shown += fmt::format("\nCheckpoint: {}\n", printable(text(found["checkpoint"]["path"])));
  if (const Json& failure = field(found, "failure"); !failure.is_null()) {
    shown += fmt::format("\nFailure ({}): {}\n", text(failure["class"]),
                         printable(text_or(failure["cause"], "the output does not say why")));
    if (!text(failure["hint"]).empty()) shown += text(failure["hint"]) + "\n";
  }
  return shown;
}

int parse(const ParseFlags& flags) {
  if (flags.patterns.size() > kMaxMetricPatterns)
    throw Error(Code::kBadRequest, fmt::format("--pattern: there may be {} at most", kMaxMetricPatterns));
  for (const std::string& pattern : flags.patterns) {
    if (const std::string fault = fault_of_metric_pattern(pattern); !fault.empty())
      throw Error(Code::kBadRequest, "--pattern: " + fault);
  }
  std::ifstream input = open_input(flags.input);
  std::optional<output::OutputReader> reader;
  std::optional<output::EventFileReader> events;
  Findings findings;
  std::string block, unread, last_output;
  while (input) {
    block.resize(kBlockBytes);
    block.resize(input.read(block.data(), std::ssize(block)).gcount());
    if (!reader) {
      if (output::EventFileReader::is_event_file(block)) events.emplace();
      if (!events && (block.starts_with("\xFF\xFE") || block.starts_with("\xFE\xFF") || block.starts_with("\x1F\x8B")))
        throw Error(Code::kBadRequest,
                    input_name(flags.input) + " is compressed or in UTF-16; give it as plain text in UTF-8");
      reader.emplace(
          output::OutputReader::Rules{.patterns = join(flags.patterns, "\n"), .of_tensorboard = events.has_value()});
    }
    if (events) {
      std::vector<output::Scalar> scalars;
      events->read(block, scalars);
      if (events->is_damaged()) throw Error(Code::kBadRequest, input_name(flags.input) + " has a damaged record");
      findings.add(reader->read(output::scalar_lines(scalars)));
      continue;
    }
    last_output += block;
    last_output.erase(0, last_output.size() - std::min(last_output.size(), output::kExaminedOutputBytes));
    unread += block;
    const size_t whole = input && unread.size() < 2 * kBlockBytes ? unread.find_last_of("\r\n") + 1 : unread.size();
    findings.add(reader->read(std::string_view(unread).substr(0, whole)));
    unread.erase(0, whole);
  }
  if (input.bad()) throw Error(Code::kBadRequest, "cannot read " + input_name(flags.input));
  Json found = findings.as_json();
  if (Json failure = failure_in(last_lines(last_output, output::kExaminedOutputLines), flags.exit_code);
      !failure.is_null())
    found["failure"] = std::move(failure);
  print(flags.output == "json"   ? found.dump(2) + "\n"
        : flags.output == "yaml" ? render::write_yaml(found)
                                 : as_text(found));
  return kDone;
}

}  // namespace

Command parse_command() {
  return make_command("parse", "Show the curves and the cause of failure that a log or an event file would give",
                      "train.log -o json", parse);
}

}  // namespace trainledger::cli
