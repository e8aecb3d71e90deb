#include "services/engine/advisor.h"

#include "services/codec/codec.h"
#include "services/json/utf8.h"
#include "services/model/question.h"
#include "services/model/strings.h"
#include "services/projections/trials.h"

namespace trainledger::engine {

struct Advisor::Memory {
  search::Search search;
  StudySpec spec;
  Position known_until = 0;
  int64_t trials = 0;
  std::map<int64_t, std::string> names;
  std::set<Assignment> first_trials_made;
  std::map<int64_t, size_t> marks;  // How many each unfinished trial has.
};

search::Trial search_trial(const TrialSummary& summary, bool maximize, const std::vector<Objective>& others) {
  using State = search::Trial::State;
  const auto loss = [&](std::optional<double> value) {
    return value ? (maximize ? -1 : 1) * *value : std::numeric_limits<double>::infinity();
  };
  search::Trial trial{summary.parameters};
  // The best value of a trial that went on to diverge would only draw the search towards more of them.
  if (summary.objective && !summary.diverged) trial.loss = loss(summary.objective);
  for (const Objective& other : others) {
    const auto metric = summary.metrics.find(other.metric);
    const auto value = metric == summary.metrics.end() ? std::nullopt : finite_number(metric->second.at_objective);
    if (!value) trial.loss.reset();
    trial.other_losses.push_back((other.maximize ? -1 : 1) * value.value_or(0));
  }
  if (!trial.loss) trial.other_losses.clear();
  trial.state = summary.phase == TrialPhase::kPending || summary.phase == TrialPhase::kRunning ? State::kRunning
                : summary.phase == TrialPhase::kPruned                                         ? State::kPruned
                : trial.loss                                                                   ? State::kComplete
                                                                                               : State::kFailed;
  for (const MarkSummary& mark : summary.marks)
    trial.marks.push_back({mark.at, loss(mark.value), loss(mark.best), loss(mark.mean)});
  return trial;
}

Advisor::Advisor(const storage::Store& store, TemplateReader read_template)
    : store_(store), read_template_(std::move(read_template)) {
  if (read_template_) return;
  read_template_ = [&store](const render::TemplateSource& source) {
    const std::string stored = store.resources()[object_key(names::kConfigMap, source.ns, source.name)];
    return render::template_in(stored.empty() ? Json() : parse_json(stored, "a stored resource"), source);
  };
}

std::shared_ptr<Advisor::Memory> Advisor::recall(const Request& request) {
  const std::string& stream = request.stream;
  const StudySpec& spec = request.spec;
  std::shared_ptr<Memory> memory;
  if (const std::lock_guard lock(mutex_); memories_.contains(stream)) memory = memories_[stream];
  const auto summary = [](const StudySpec& of) {
    return std::tie(of.space, of.sampler, of.pruner, of.seed, of.measure.maximize, of.other_objectives);
  };
  if (!memory || summary(memory->spec) != summary(spec)) {
    memory = std::make_shared<Memory>(Memory{{spec.space, spec.sampler, spec.pruner, spec.seed}, spec});
    for (const auto& row :
         request.warm_start.empty() ? std::vector<storage::TrialRow>() : store_.trials({request.warm_start})) {
      search::Trial trial = search_trial(projections::trial_in(row), spec.measure.maximize, spec.other_objectives);
      if (trial.state != search::Trial::State::kRunning) memory->search.tell_earlier(std::move(trial));
    }
    const std::lock_guard lock(mutex_);
    memories_[stream] = memory;
  }
  for (const auto& row : store_.trials({.study = stream, .changed_after = memory->known_until})) {
    search::Trial trial = search_trial(projections::trial_in(row), spec.measure.maximize, spec.other_objectives);
    if (std::ranges::count(spec.first_trials, trial.assignment) > 0) memory->first_trials_made.insert(trial.assignment);
    memory->names[row.number] = row.name;
    memory->marks[row.number] = trial.marks.size();
    if (trial.state != search::Trial::State::kRunning) memory->marks.erase(row.number);
    memory->search.tell(row.number, std::move(trial));
    memory->known_until = std::max(memory->known_until, row.position);
    memory->trials = std::max(memory->trials, row.number);
  }
  return memory;
}

Report Advisor::draw(const Request& request, int64_t finished, Memory& memory) const {
  const std::string& stream = request.stream;
  const int64_t number = memory.trials + 1;
  const auto& first_trials = request.spec.first_trials;
  const auto first = std::ranges::find_if(
      first_trials, [&](const Assignment& one) { return !memory.first_trials_made.contains(one); });
  const auto assignment = first != first_trials.end() ? *first : memory.search.draw(number);
  if (!assignment) return {stream, StudyExhausted{number, finished}};

  const Json study = tree_of(request.study);
  Trial trial{number, render::trial_name(study, number), *assignment,
              first != first_trials.end() ? TrialOrigin::kFirst : TrialOrigin::kSampler};
  if (const int64_t parent = first != first_trials.end() ? 0 : memory.search.parent_of(number); parent != 0)
    trial.parent = memory.names.at(parent);
  const auto source = render::template_source(study);
  try {
    if (source) trial.template_text = read_template_(*source);
    render::trial_job(study, request.spec, trial);
  } catch (const Error& error) {
    // A ConfigMap can be made or mended; an inline template cannot.
    return {
        stream,
        EffectFailed{{.effect = request.effect.key(), .message = shorten(error.what(), 2048), .permanent = !source}}};
  }
  return {stream, TrialDrawn{std::move(trial)}};
}

Inputs Advisor::answer(const Request& request) {
  const auto memory = recall(request);
  Inputs answers;
  const auto question = codec::decode<Question>(request.effect.body.text());
  for (const auto& [name, marks] : question.judge) {
    const auto count = static_cast<size_t>(marks.to);
    if (!memory->marks.contains(marks.number) || memory->marks.at(marks.number) < count) continue;  // It has moved on.
    TrialJudged verdict{name, marks.to, marks.reruns};
    for (auto mark = static_cast<size_t>(marks.from); mark < count && !verdict.prune; ++mark)
      verdict.prune = memory->search.judge(marks.number, mark);
    answers.emplace_back(Report{request.stream, std::move(verdict)});
  }
  if (question.draw == memory->trials + 1) answers.emplace_back(draw(request, question.finished.value_or(0), *memory));
  return answers;
}

void Advisor::forget(const std::string& stream) {
  const std::lock_guard lock(mutex_);
  memories_.erase(stream);
}

}  // namespace trainledger::engine
