#include <fmt/core.h>

#include "api/csv.h"
#include "api/routes.h"
#include "services/codec/codec.h"
#include "services/codec/trees.h"
#include "services/engine/advisor.h"
#include "services/json/utf8.h"
#include "services/model/strings.h"
#include "services/projections/jobs.h"
#include "services/projections/studies.h"
#include "services/projections/trials.h"
#include "services/reduce/study_summary.h"

namespace trainledger::api {
namespace {

constexpr auto kTrialPhases = names_of(TrialPhase{});
constexpr std::string_view kByParameter = "parameters.";
constexpr std::string_view kByMetric = "metrics.";

// Numbers compare as numbers, and before any text.
Json sort_key(const Json& trial, const std::string& sort) {
  if (sort == "createdAt") return time_of(field(trial, sort));
  if (sort.starts_with(kByMetric)) {
    const auto number = finite_number(text(field(trial, "metrics", sort.substr(kByMetric.size()), "atObjective")));
    return number ? Json(*number) : Json();
  }
  if (!sort.starts_with(kByParameter)) return field(trial, sort == "duration" ? "durationSeconds" : sort);
  const Json& value = field(trial, "parameters", sort.substr(kByParameter.size()));
  const auto number = finite_number(text(value));
  return number ? Json(*number) : value;
}

// The `phase`, `search` and `where` of a request.
class TrialFilter {
 public:
  TrialFilter(const Call& call, const std::vector<std::string>& keys)
      : phase_(call.choice("phase", {kTrialPhases.begin(), kTrialPhases.end()})),
        search_(lower(call.text("search"))),
        where_(parse_json(text_or(call.text("where"), "{}"), "where")) {
    if (!where_.is_object()) refuse("where", R"(must be a JSON object, such as {"objective": {"max": 0.5}})");
    for (const auto& item : where_.items()) {
      if (std::ranges::count(keys, item.key()) == 0)
        refuse("where", fmt::format("\"{}\" is not a field{}", shorten(item.key(), 64), suggest(item.key(), keys)));
      const Json& rule = item.value();
      const bool is_range = rule.is_object() && pick(rule, {"min", "max"}) == rule;
      if (!rule.is_structured() || !std::all_of(rule.begin(), rule.end(), [&](const Json& part) {
            return rule.is_array() ? part.is_string() : is_range && part.is_number();
          }))
        refuse("where", "each field takes a list of texts, or numbers as min and max");
    }
  }

  bool empty() const { return phase_.empty() && search_.empty() && where_.empty(); }

  bool admits(const Json& trial) const {
    if ((!phase_.empty() && field(trial, "phase") != phase_) || !contains(text(field(trial, "name")), search_))
      return false;
    for (const auto& item : where_.items()) {
      if (!meets(trial, item.key(), item.value())) return false;
    }
    return true;
  }

 private:
  static bool meets(const Json& trial, const std::string& key, const Json& rule) {
    const Json value = sort_key(trial, key);
    if (rule.is_object())
      return value.is_number() && value >= rule.value("min", value) && value <= rule.value("max", value);
    return holds(rule, key.starts_with(kByParameter) ? text(field(trial, "parameters", key.substr(kByParameter.size())))
                                                     : text_or(value, dump(value)));
  }

  std::string phase_;
  std::string search_;
  Json where_;
};

// The numbers of the succeeded trials that no other beats in every objective.
std::set<int64_t> front_of(const StudySummary& study, const std::vector<storage::TrialRow>& rows) {
  std::vector<Objective> others;
  others.reserve(study.other_objectives.size());
  for (const ObjectiveSummary& other : study.other_objectives)
    others.push_back({other.metric, other.direction == "maximize"});
  std::vector<int64_t> numbers;
  std::vector<std::vector<double>> losses;
  for (const auto& row : rows) {
    const TrialSummary summary = projections::trial_in(row);
    search::Trial trial = engine::search_trial(summary, study.objective.direction == "maximize", others);
    if (summary.phase != TrialPhase::kSucceeded || !trial.loss) continue;
    numbers.push_back(row.number);
    losses.emplace_back(std::move(trial.other_losses)).push_back(*trial.loss);
  }
  std::set<int64_t> front;
  const std::vector<bool> is_on_front = search::pareto_front(losses);
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (is_on_front[i]) front.insert(numbers[i]);
  }
  return front;
}

struct Listed {
  int64_t number;
  int group;  // Lower groups come first, whatever their keys.
  Json key;
  std::string view;
  bool is_on_front = false;
};

// In the order asked for, with those that are filtered out marked by an empty view: a page may end on one that has
// moved on.
std::vector<Listed> sorted_trials(const Call& call, const storage::StudyRow& row, const Json& study) {
  std::vector<std::string> keys = {"number", "name", "phase", "objective", "duration", "createdAt"};
  for (const Json& parameter : field(study, "parameters"))
    keys.push_back(std::string(kByParameter) + text(field(parameter, "name")));
  for (const Json& other : field(study, "otherObjectives"))
    keys.push_back(std::string(kByMetric) + text(field(other, "metric")));
  const std::string sort = text_or(call.choice("sort", keys), "number");
  const std::string order = call.choice("order", {"asc", "desc"});
  const bool maximizes = field(study, "objective", "direction") == "maximize";
  const bool descending = order.empty() ? sort == "objective" && maximizes : order == "desc";
  const bool best_first = sort == "objective" && descending == maximizes;
  const bool unfinished_first = call.choice("unfinished", {"first"}) == "first";
  const TrialFilter filter(call, keys);

  std::vector<Listed> trials;
  std::vector<storage::TrialRow> rows = call.backing.store.trials({row.stream});
  const bool only_front = call.choice("front", {"true", "false"}) == "true";
  const std::set<int64_t> front = only_front || study.contains("otherObjectives")
                                      ? front_of(projections::study_in(row), rows)
                                      : std::set<int64_t>();
  for (auto& trial : rows) {
    const bool is_on_front = front.contains(trial.number);
    const Json view = sort == "number" && filter.empty() && !unfinished_first
                          ? Json{{"number", trial.number}}
                          : parse_json(trial.view, "a stored trial");
    Listed& listed = trials.emplace_back(
        Listed{trial.number, 0, sort_key(view, sort),
               filter.admits(view) && (is_on_front || !only_front) ? std::move(trial.view) : "", is_on_front});
    if (best_first && (field(view, "phase") != "Succeeded" || flag(field(view, "diverged")))) listed.group = 1;
    if (unfinished_first && field(view, "finishedAt").is_null()) {
      listed.group = -1;
      listed.key = nullptr;
    }
  }
  std::ranges::stable_sort(trials, [&](const Listed& a, const Listed& b) {
    if (a.group != b.group) return a.group < b.group;
    if (a.key.is_null() || b.key.is_null()) return !a.key.is_null();
    return descending ? b.key < a.key : a.key < b.key;
  });
  return trials;
}

Response as_csv(const Json& study, const Json& trials) {
  std::set<std::string> metrics;
  std::vector<std::string> parameters;
  for (const Json& parameter : field(study, "parameters")) parameters.push_back(text(field(parameter, "name")));
  for (const Json& trial : trials) {
    for (const auto& item : trial["metrics"].items()) {
      if (metrics.size() < kMaxMetrics) metrics.insert(item.key());
    }
  }
  std::vector<std::vector<Json>> rows(trials.size() + 1);
  const auto column = [&](const std::string& name, const std::function<Json(const Json&)>& cell) {
    rows[0].emplace_back(name);
    for (size_t i = 0; i < trials.size(); ++i) rows[i + 1].push_back(cell(trials[i]));
  };
  const auto plain = [&](std::initializer_list<const char*> names) {
    for (const char* name : names) column(name, [&](const Json& trial) { return trial[name]; });
  };
  plain({"number", "name", "phase", "reason", "objective"});
  if (study.contains("otherObjectives")) plain({"onFront"});
  for (const auto& name : parameters)
    column("parameters." + name, [&](const Json& trial) { return field(trial, "parameters", name); });
  for (const auto& name : metrics)
    column("metrics." + name, [&](const Json& trial) { return field(trial, "metrics", name, "atObjective"); });
  plain({"runs", "createdAt", "startedAt", "finishedAt", "durationSeconds", "message"});
  return csv_response(rows, "trials.csv");
}

}  // namespace

storage::TrialRow find_trial(const Call& call, const storage::StudyRow& study, const std::string& name) {
  auto rows = name.empty() ? std::vector<storage::TrialRow>() : call.backing.store.trials({study.stream, name});
  if (rows.empty())
    throw Error(Code::kNotFound,
                fmt::format("study {}/{} has no trial \"{}\"", study.ns, study.name, shorten(name, 64)));
  return std::move(rows.back());
}

Response list_trials(const Call& call) {
  const storage::StudyRow row = call.find_study();
  const Json study = parse_json(row.view, "a stored study");
  const bool csv = call.choice("format", {"json", "csv"}) == "csv";
  const auto limit = static_cast<size_t>(call.number("limit", 1, kMaxPage).value_or(csv ? INT64_MAX : kDefaultPage));
  const std::vector<Listed> trials = sorted_trials(call, row, study);
  auto next = trials.begin();
  if (const std::string token = call.text("continue"); !token.empty()) {
    next = std::ranges::find(trials, parse_integer(token).value_or(0), &Listed::number);
    if (next == trials.end()) refuse("continue", "must be the value that the previous page gave");
    ++next;
  }
  const auto is_listed = [](const Listed& trial) { return !trial.view.empty(); };
  Json items = Json::array();
  for (; next != trials.end() && items.size() < limit; ++next) {
    if (!is_listed(*next)) continue;
    items.push_back(parse_json(next->view, "a stored trial"));
    if (study.contains("otherObjectives")) items.back()["onFront"] = next->is_on_front;
  }
  if (csv) return as_csv(study, items);
  for (Json& trial : items) {
    if (!trial["finishedAt"].is_null() || trial["job"].is_null()) continue;
    for (const auto& job : call.backing.store.jobs({.uid = text(trial["job"])}))
      trial["progress"] = codec::to_tree(projections::job_without_pods_in(job).progress);
  }
  const std::string token = std::any_of(next, trials.end(), is_listed) ? dump(items.back()["number"]) : "";
  return json_response(
      {{"items", std::move(items)}, {"continue", token}, {"total", std::ranges::count_if(trials, is_listed)}});
}

Response get_trial(const Call& call) { return {.body = find_trial(call, call.find_study(), call.text("trial")).view}; }

}  // namespace trainledger::api
