#include "services/model/strings.h"
#include "services/search/brackets.h"
#include "services/search/sampler.h"

namespace trainledger::search {
namespace {

constexpr int kMostRungs = 64;

double eta_of(const Method& method) {
  const double eta = method.number("eta", 3);
  return eta > 1 ? eta : 3;
}

std::string resource_of(const Method& method) {
  const auto found = method.settings.find("resource_name");
  return found == method.settings.end() ? "" : found->second;
}

// The largest that is within the budget, else the smallest.
std::string choice_for(const std::vector<std::string>& choices, double budget) {
  return *std::ranges::min_element(choices, {}, [&](const std::string& choice) {
    const double amount = parse_number(choice).value_or(HUGE_VAL);
    return std::pair(amount > budget, std::abs(amount - budget));
  });
}

std::string spell_budget(const Parameter& parameter, double budget) {
  if (!parameter.choices.empty()) return choice_for(parameter.choices, budget);
  // Katib ignores the resource's range, so manifests written for it give any one value.
  if (parameter.min == parameter.max) return spell_value({.max = budget, .integer = parameter.integer}, budget);
  Parameter affordable = parameter;
  affordable.max = std::clamp(budget, parameter.min, parameter.max);
  return spell_value(affordable, budget);
}

// Asynchronous Hyperband over a parameter that is the trial's budget. The brackets share their rungs.
class HyperbandSampler : public Sampler {
 public:
  explicit HyperbandSampler(const SamplerSetup& setup) : history_(setup.history), eta_(eta_of(setup.method)) {
    const std::vector<Axis>& axes = history_.domain().axes();
    resource_ = std::ranges::find(axes, resource_of(setup.method), &Axis::name) - axes.begin();
    if (resource_ < axes.size()) rungs_ = axes[resource_].size();
  }

  std::optional<Point> draw(int64_t number, Generator& generator) override {
    if (rungs_ < 2) return std::nullopt;
    if (std::optional<Point> promoted = promotion()) return promoted;
    const auto rung = static_cast<double>(bracket_of(number, rungs_, eta_));
    for (int attempt = 0; attempt < 16; ++attempt) {
      Position position(history_.domain().dimensions());
      for (double& coordinate : position) coordinate = generator.uniform();
      Point point = history_.domain().point_at(position);
      point[resource_] = rung;
      if (!history_.taken(point)) return point;
    }
    return std::nullopt;
  }

 private:
  std::optional<Point> promotion() const {
    std::vector<Records> finished(rungs_);
    for (const Record* record : history_.ranked()) {
      if (record->number != 0) finished[static_cast<size_t>(record->point[resource_])].push_back(record);
    }
    Point point;
    for (size_t rung = rungs_ - 1; rung-- > 0;) {
      const auto top = static_cast<size_t>(static_cast<double>(finished[rung].size()) / eta_);
      for (size_t rank = 0; rank < top && finished[rung][rank]->complete(); ++rank) {
        point = finished[rung][rank]->point;
        point[resource_] += 1;
        if (!history_.taken(point)) return point;
      }
    }
    return std::nullopt;
  }

  const History& history_;
  double eta_;
  size_t resource_ = 0;  // The axis. Its values are the rungs' indices.
  size_t rungs_ = 0;
};

}  // namespace

// The resource takes r_l, r_l / eta, ... down to 1.
void narrow_to_rungs(Space& space, const Method& method) {
  const auto resource = std::ranges::find(space, resource_of(method), &Parameter::name);
  if (resource == space.end()) return;
  const double largest = method.number("r_l", resource->max);
  std::vector<std::string> budgets;
  for (int rung = 0; rung < kMostRungs; ++rung) {
    const double budget = round_decimals(largest / std::pow(eta_of(method), rung), 6);
    if (rung > 0 && budget < 1) break;
    budgets.insert(budgets.begin(), spell_budget(*resource, budget));
  }
  *resource = {.name = resource->name, .choices = std::move(budgets), .ordered = true};
}

std::unique_ptr<Sampler> make_hyperband(const SamplerSetup& setup) { return std::make_unique<HyperbandSampler>(setup); }

}  // namespace trainledger::search
