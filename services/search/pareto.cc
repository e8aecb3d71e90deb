#include "services/search/pareto.h"

#include <limits>

namespace trainledger::search {
namespace {

using Losses = std::vector<double>;

// The front is taken to end this far beyond its last trials, as a share of its extent, so that it also grows outwards.
constexpr double kMargin = 0.25;
constexpr int kRays = 64;

Losses losses_of(const Record& record) {
  Losses losses = {record.standing.loss};
  losses.insert(losses.end(), record.other_losses.begin(), record.other_losses.end());
  return losses;
}

// How much better than the front's worst corner each is, in extents of the front.
std::vector<Losses> gains_of(const Records& front) {
  std::vector<Losses> gains(front.size());
  std::ranges::transform(front, gains.begin(), [](const Record* record) { return losses_of(*record); });
  for (size_t objective = 0; objective < gains.front().size(); ++objective) {
    // Halved, so that no difference overflows.
    const auto half = [&](const Losses& losses) { return losses[objective] / 2; };
    const double best = half(std::ranges::min(gains, {}, half)), worst = half(std::ranges::max(gains, {}, half));
    for (Losses& gain : gains) gain[objective] = kMargin + (worst > best ? (worst - half(gain)) / (worst - best) : 0);
  }
  return gains;
}

// Along a random ray from that corner, the trial that reaches furthest alone covers what lies beyond the next one's
// reach. Summed over rays, that is its part of the hypervolume (Golovin and Zhang 2020).
Records by_contribution(const Records& front, Generator& generator) {
  const std::vector<Losses> gains = gains_of(front);
  Losses ray(gains.front().size());
  std::vector<double> contributions(front.size());
  for (int count = 0; count < kRays; ++count) {
    for (double& part : ray) part = std::abs(generator.normal()) + 1e-9;
    const double length = std::sqrt(std::inner_product(ray.begin(), ray.end(), ray.begin(), 0.0));
    double furthest = 0, next = 0;
    size_t leader = 0;
    for (size_t trial = 0; trial < front.size(); ++trial) {
      double reach = std::numeric_limits<double>::infinity();
      for (size_t objective = 0; objective < ray.size(); ++objective)
        reach = std::min(reach, gains[trial][objective] * length / ray[objective]);
      next = std::max(next, std::min(reach, furthest));
      if (reach > furthest) leader = trial;
      furthest = std::max(furthest, reach);
    }
    contributions[leader] += std::pow(furthest, ray.size()) - std::pow(next, ray.size());
  }
  std::vector<size_t> order(front.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t trial) { return contributions[trial]; });
  Records ordered(front.size());
  std::ranges::transform(order, ordered.begin(), [&](size_t trial) { return front[trial]; });
  return ordered;
}

}  // namespace

std::vector<bool> pareto_front(const std::vector<Losses>& losses) {
  // In this order a trial can only be beaten by an earlier one, and then also by one on the front.
  std::vector<size_t> order(losses.size()), front;
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t trial) -> const Losses& { return losses[trial]; });
  std::vector<bool> is_on_front(losses.size());
  for (const size_t trial : order) {
    const auto beats = [&](size_t other) {
      return losses[other] != losses[trial] && std::ranges::equal(losses[other], losses[trial], std::less_equal());
    };
    if (std::any_of(front.rbegin(), front.rend(), beats)) continue;
    is_on_front[trial] = true;
    front.push_back(trial);
  }
  return is_on_front;
}

Records ranked_by_fronts(const Records& ranked, size_t wanted, Generator& generator) {
  const auto incomplete = std::ranges::partition_point(ranked, &Record::complete);
  Records ordered, left(ranked.begin(), incomplete);
  while (ordered.size() < wanted && !left.empty()) {
    std::vector<Losses> losses(left.size());
    std::ranges::transform(left, losses.begin(), [](const Record* record) { return losses_of(*record); });
    const std::vector<bool> is_on_front = pareto_front(losses);
    Records front, behind;
    for (size_t trial = 0; trial < left.size(); ++trial) (is_on_front[trial] ? front : behind).push_back(left[trial]);
    std::ranges::copy(by_contribution(front, generator), std::back_inserter(ordered));
    left = std::move(behind);
  }
  ordered.insert(ordered.end(), left.begin(), left.end());
  ordered.insert(ordered.end(), incomplete, ranked.end());
  return ordered;
}

}  // namespace trainledger::search
