#include "services/search/pareto.h"

#include <limits>

namespace trainledger::search {
namespace {

using Losses = std::vector<double>;

// The front is taken to end this far beyond its last trials, as a share of its extent, so that it also grows outwards.
constexpr double kMargin = 0.5;
// Of two trials that reach equally far, the one that is better on the whole comes first.
constexpr double kSumShare = 0.05;

Losses losses_of(const Record& record) {
  Losses losses = {record.standing.loss};
  losses.insert(losses.end(), record.other_losses.begin(), record.other_losses.end());
  return losses;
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

// By how far each reaches along a random ray from beyond the front's worst corner (Golovin and Zhang 2020).
Records ranked_for_part_of_front(const Records& ranked, Generator& generator) {
  std::vector<Losses> losses;
  for (size_t rank = 0; rank < ranked.size() && ranked[rank]->complete(); ++rank)
    losses.push_back(losses_of(*ranked[rank]));
  const std::vector<bool> is_on_front = pareto_front(losses);
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  std::vector<double> reaches(losses.size(), kInfinity), sums(losses.size());
  for (size_t objective = 0; objective < losses.front().size(); ++objective) {
    double best = kInfinity, worst = -kInfinity;
    std::vector<double> values;
    for (size_t trial = 0; trial < losses.size(); ++trial) {
      values.push_back(losses[trial][objective] / 4);  // No difference of these overflows.
      best = std::min(best, values.back());
      if (is_on_front[trial]) worst = std::max(worst, values.back());
    }
    // A front of one trial has no extent.
    if (worst == best) worst = std::ranges::max(values);
    const double extent = worst > best ? worst - best : 1;
    const double weight = std::abs(generator.normal()) + 1e-9;
    for (size_t trial = 0; trial < losses.size(); ++trial) {
      const double gain = (worst - values[trial]) / extent + kMargin;
      reaches[trial] = std::min(reaches[trial], gain / weight);
      sums[trial] += gain;
    }
  }
  std::vector<size_t> order(losses.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](size_t trial) { return reaches[trial] + kSumShare * sums[trial]; });
  Records reordered = ranked;
  for (size_t rank = 0; rank < order.size(); ++rank) reordered[rank] = ranked[order[rank]];
  return reordered;
}

}  // namespace trainledger::search
