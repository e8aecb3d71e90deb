#include "services/engine/advisor.h"

#include "services/model/strings.h"
#include "services/projections/trials.h"

namespace trainledger::engine {

struct Advisor::Memory {
  search::Search search;
  render::StudySpec spec;
  Position known_until = 0;
  int64_t trials = 0;
  std::set<Assignment> first_trials_made;
  std::map<int64_t, size_t> marks;  // How many each unfinished trial has.
};

search::Trial search_trial(const TrialSummary& summary, bool maximize) {
  using State = search::Trial::State;
  const auto loss = [&](std::optional<double> value) {
    return value ? (maximize ? -1 : 1) * *value : std::numeric_limits<double>::infinity();
  };
  search::Trial trial{summary.parameters};
  // The best value of a trial that went on to diverge would only draw the search towards more of them.
  if (summary.objective && !summary.diverged) trial.loss = loss(summary.objective);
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

std::shared_ptr<Advisor::Memory> Advisor::recall(const Question& question) {
  const std::string& stream = uid_of(question.study);
  const render::StudySpec& spec = question.spec;
  std::shared_ptr<Memory> memory;
  if (const std::lock_guard lock(mutex_); memories_.contains(stream)) memory = memories_[stream];
  const auto summary = [](const render::StudySpec& of) {
    return std::tie(of.space, of.sampler, of.pruner, of.seed, of.measure.maximize);
  };
  if (!memory || summary(memory->spec) != summary(spec)) {
    memory = std::make_shared<Memory>(Memory{{spec.space, spec.sampler, spec.pruner, spec.seed}, spec});
    for (const auto& row :
         question.warm_start.empty() ? std::vector<storage::TrialRow>() : store_.trials({question.warm_start})) {
      search::Trial trial = search_trial(projections::trial_in(row), spec.measure.maximize);
      if (trial.state != search::Trial::State::kRunning) memory->search.tell_earlier(std::move(trial));
    }
    const std::lock_guard lock(mutex_);
    memories_[stream] = memory;
  }
  for (const auto& row : store_.trials({.study = stream, .changed_after = memory->known_until})) {
    search::Trial trial = search_trial(projections::trial_in(row), spec.measure.maximize);
    if (std::ranges::count(spec.first_trials, trial.assignment) > 0) memory->first_trials_made.insert(trial.assignment);
    memory->marks[row.number] = trial.marks.size();
    if (trial.state != search::Trial::State::kRunning) memory->marks.erase(row.number);
    memory->search.tell(row.number, std::move(trial));
    memory->known_until = std::max(memory->known_until, row.position);
    memory->trials = std::max(memory->trials, row.number);
  }
  return memory;
}

Report Advisor::draw(const Question& question, Memory& memory) const {
  const std::string& stream = uid_of(question.study);
  const int64_t number = memory.trials + 1;
  const auto& first_trials = question.spec.first_trials;
  const auto first = std::ranges::find_if(
      first_trials, [&](const Assignment& one) { return !memory.first_trials_made.contains(one); });
  const auto assignment = first != first_trials.end() ? *first : memory.search.draw(number);
  if (!assignment) return {stream, StudyExhausted{number, integer(field(question.effect.body, "finished"))}};

  Trial trial{number, render::trial_name(question.study, number), *assignment,
              first != first_trials.end() ? TrialOrigin::kFirst : TrialOrigin::kSampler};
  const auto source = render::template_source(question.study);
  try {
    if (source) trial.template_text = read_template_(*source);
    render::trial_job(question.study, question.spec, trial.name, trial.parameters, trial.template_text);
  } catch (const Error& error) {
    // A ConfigMap can be made or mended; an inline template cannot.
    return {
        stream,
        EffectFailed{{.effect = question.effect.key(), .message = shorten(error.what(), 2048), .permanent = !source}}};
  }
  return {stream, TrialDrawn{std::move(trial)}};
}

Inputs Advisor::answer(const Question& question) {
  const auto memory = recall(question);
  Inputs answers;
  for (const auto& item : field(question.effect.body, "judge").items()) {
    const int64_t number = integer(field(item.value(), "number"));
    const auto count = static_cast<size_t>(integer(field(item.value(), "to")));
    if (!memory->marks.contains(number) || memory->marks.at(number) < count) continue;  // It has moved on.
    TrialJudged verdict{item.key(), static_cast<int64_t>(count), integer(field(item.value(), "reruns"))};
    for (auto mark = static_cast<size_t>(integer(field(item.value(), "from"))); mark < count && !verdict.prune;
         ++mark) {
      verdict.prune = memory->search.judge(number, mark);
    }
    answers.emplace_back(Report{uid_of(question.study), std::move(verdict)});
  }
  if (field(question.effect.body, "draw") == memory->trials + 1) answers.emplace_back(draw(question, *memory));
  return answers;
}

void Advisor::forget(const std::string& stream) {
  const std::lock_guard lock(mutex_);
  memories_.erase(stream);
}

}  // namespace trainledger::engine
