#include "services/search/search.h"

#include <limits>
#include <tuple>

#include "services/search/pruner.h"
#include "services/search/sampler.h"

namespace trainledger::search {
namespace {

struct Curve {
  std::optional<double> loss;  // Of a complete trial.
  std::vector<Mark> marks;
};

// Pruners sort these numbers, which a NaN would upset.
Curve curve_of(Trial trial) {
  for (Mark& mark : trial.marks) {
    for (double* number : {&mark.value, &mark.best, &mark.mean}) {
      if (!std::isfinite(*number)) *number = std::numeric_limits<double>::infinity();
    }
  }
  const bool is_complete = standing_of(trial).state == Trial::State::kComplete;
  return {is_complete ? trial.loss : std::nullopt, std::move(trial.marks)};
}

size_t count_unchanged(const Curve& before, const Curve& after) {
  if (before.loss != after.loss) return 0;
  const auto fields = [](const Mark& mark) { return std::tuple(mark.at, mark.value, mark.best, mark.mean); };
  return std::ranges::mismatch(before.marks, after.marks, {}, fields, fields).in1 - before.marks.begin();
}

}  // namespace

struct Search::Implementation {
  History history;
  uint64_t seed;
  std::unique_ptr<Sampler> sampler;
  std::unique_ptr<Pruner> pruner;
  std::map<int64_t, Curve> curves;
  bool repeats = false;

  Implementation(const Space& space, uint64_t study_seed) : history(space), seed(study_seed) {}
};

// NOLINTNEXTLINE(performance-unnecessary-value-param): callers may move them in.
Search::Search(Space space, Method sampler, Method pruner, uint64_t seed) {
  const SamplerKind& kind = sampler_kind(sampler.name);
  if (kind.narrow != nullptr) kind.narrow(space, sampler);
  implementation_ = std::make_unique<Implementation>(space, seed);
  implementation_->sampler = kind.make({implementation_->history, sampler, seed});
  implementation_->repeats = kind.repeats;
  implementation_->pruner = make_pruner(pruner);
}

Search::Search(Search&&) noexcept = default;
Search& Search::operator=(Search&&) noexcept = default;
Search::~Search() = default;

void Search::tell(int64_t number, Trial trial) {
  auto& [history, seed, sampler, pruner, curves, repeats] = *implementation_;
  if (history.tell(number, trial)) sampler->changed(number);
  if (!pruner) return;
  Curve& known = curves[number];
  Curve curve = curve_of(std::move(trial));
  const size_t unchanged = count_unchanged(known, curve);
  for (size_t mark = unchanged; mark < known.marks.size(); ++mark)
    pruner->remove({number, known.loss, known.marks[mark]});
  for (size_t mark = unchanged; mark < curve.marks.size(); ++mark) pruner->add({number, curve.loss, curve.marks[mark]});
  known = std::move(curve);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): like tell().
void Search::tell_earlier(Trial trial) {
  if (implementation_->history.tell_earlier(trial)) implementation_->sampler->changed(0);
}

std::optional<Assignment> Search::draw(int64_t number) {
  const History& history = implementation_->history;
  Generator generator(implementation_->seed, static_cast<uint64_t>(number));
  std::optional<Point> point;
  if (implementation_->repeats) {
    point = implementation_->sampler->draw(number, generator);
  } else if (!history.exhausted()) {
    if (history.domain().dimensions() == 0) return history.domain().spell({});
    point = implementation_->sampler->draw(number, generator);
    if (point) history.domain().settle(*point);
    if (!point || history.taken(*point)) point = random_point(history, generator);
  }
  if (!point) return std::nullopt;
  return history.domain().spell(*point);
}

int64_t Search::parent_of(int64_t number) const { return implementation_->sampler->parent_of(number); }

std::optional<std::string> Search::judge(int64_t number, size_t mark) {
  const auto found = implementation_->curves.find(number);
  if (found == implementation_->curves.end() || mark >= found->second.marks.size()) return std::nullopt;
  return implementation_->pruner->judge({number, found->second.loss, found->second.marks[mark]});
}

}  // namespace trainledger::search
