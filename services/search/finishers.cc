#include "services/search/finishers.h"

#include <cmath>

namespace trainledger::search {
namespace {

// Chosen on other curves than the benchmark sets beside Optuna.
constexpr size_t kLeastFinishers = 3;
constexpr size_t kBestFinishers = 6;
constexpr double kEndingDeviations = 3;
constexpr double kValueDeviations = 4;  // Beyond this the line through them says nothing.

}  // namespace

void Finishers::add(const Observation& observation) {
  if (observation.loss && std::isfinite(observation.mark.value))
    by_loss_.emplace(*observation.loss, observation.mark.value);
}

void Finishers::remove(const Observation& observation) {
  if (observation.loss && std::isfinite(observation.mark.value))
    by_loss_.erase(by_loss_.find({*observation.loss, observation.mark.value}));
}

bool Finishers::are_too_few() const { return by_loss_.size() < kLeastFinishers; }

// By a line through the best few. Where the value here tells the ending well, its scatter is small and few are spared.
bool Finishers::might_be_beaten_from(double value) const {
  if (are_too_few()) return false;
  const std::vector<std::pair<double, double>> best(
      by_loss_.begin(), std::next(by_loss_.begin(), static_cast<ptrdiff_t>(std::min(by_loss_.size(), kBestFinishers))));
  const auto count = static_cast<double>(best.size());
  double mean_loss = 0, mean_value = 0, covariance = 0, variance = 0, scatter = 0;
  for (const auto& [loss, here] : best) {
    mean_loss += loss / count;
    mean_value += here / count;
  }
  for (const auto& [loss, here] : best) {
    covariance += (here - mean_value) * (loss - mean_loss) / (count - 1);
    variance += (here - mean_value) * (here - mean_value) / (count - 1);
  }
  const double slope = variance > 0 ? covariance / variance : 0;
  const auto ending_from = [&](double here) { return mean_loss + slope * (here - mean_value); };
  for (const auto& [loss, here] : best) scatter += std::pow(loss - ending_from(here), 2) / (count - 2);
  return value <= mean_value + kValueDeviations * std::sqrt(variance) &&
         ending_from(value) - kEndingDeviations * std::sqrt(scatter) <= best.front().first;
}

}  // namespace trainledger::search
