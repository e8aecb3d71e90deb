#include "services/search/domain.h"
#include "services/search/generator.h"
#include "services/search/search.h"

// Permutation importance in a forest of randomised regression trees (Breiman 2001, Geurts et al. 2006): how much
// worse a tree predicts the trials that it has not seen when one parameter's values are shuffled among them. That
// covers interactions, and is 0 on average for a parameter that only fits by chance.
namespace trainledger::search {
namespace {

constexpr size_t kFewestTrials = 4;
constexpr size_t kMostTrialsInTree = 1000;
constexpr size_t kMostTestsOfTree = 500;
constexpr int kDeepest = 16;

struct Example {
  Point values;
  double loss;
};

// Between 0 and 1, with outliers pulled in to Tukey's far fences. False if they are all equal.
bool normalise_losses(std::vector<Example>& examples) {
  std::vector<double> sorted;
  sorted.reserve(examples.size());
  for (Example& example : examples) sorted.push_back(example.loss /= 16);  // The fences must not overflow.
  std::ranges::sort(sorted);
  const double lower_quartile = sorted[sorted.size() / 4];
  const double upper_quartile = sorted[(sorted.size() - 1) * 3 / 4];
  const double reach = upper_quartile > lower_quartile ? 3 * (upper_quartile - lower_quartile) : HUGE_VAL;
  const double low = std::max(sorted.front(), lower_quartile - reach);
  const double high = std::min(sorted.back(), upper_quartile + reach);
  if (low == high) return false;
  for (Example& example : examples) example.loss = (std::clamp(example.loss, low, high) - low) / (high - low);
  return true;
}

// Choices have no order to split by, so each becomes the mean loss that it has in the first `seen` examples.
void order_choices(const Domain& domain, std::span<Example> examples, size_t seen) {
  double overall = 0;
  for (const Example& example : examples.first(seen)) overall += example.loss / static_cast<double>(seen);
  for (size_t axis = 0; axis < domain.dimensions(); ++axis) {
    if (!domain.axes()[axis].categorical()) continue;
    std::vector<double> sums(domain.axes()[axis].size(), overall);
    std::vector<double> counts(sums.size(), 1);
    for (const Example& example : examples.first(seen)) {
      sums[static_cast<size_t>(example.values[axis])] += example.loss;
      counts[static_cast<size_t>(example.values[axis])] += 1;
    }
    for (Example& example : examples) {
      const auto choice = static_cast<size_t>(example.values[axis]);
      example.values[axis] = sums[choice] / counts[choice];
    }
  }
}

class Tree {
 public:
  Tree(std::span<Example> examples, Generator& generator) { grow(examples, 0, generator); }

  double error(const Example& example) const {
    const Node* node = &nodes_.front();
    while (node->gain > 0) node = &nodes_[example.values[node->axis] <= node->threshold ? node->left : node->right];
    return (node->mean - example.loss) * (node->mean - example.loss);
  }

  void add_gains(std::vector<double>& by_axis) const {
    for (const Node& node : nodes_) by_axis[node.axis] += node.gain;
  }

 private:
  struct Node {
    double mean = 0;
    double gain = 0;  // The squared error that its split removes; 0 in a leaf.
    size_t axis = 0;
    double threshold = 0;
    size_t left = 0;
    size_t right = 0;
  };

  // The best of a few random splits on each axis.
  static void choose_split(Node& node, std::span<const Example> examples, Generator& generator) {
    const size_t dimensions = examples.front().values.size();
    const size_t first = generator.below(dimensions);  // Ties must not favour the first parameter.
    const auto count = static_cast<double>(examples.size());
    for (size_t attempt = 0; attempt < 3 * dimensions; ++attempt) {
      const size_t axis = (first + attempt) % dimensions;
      const double threshold = examples[generator.below(examples.size())].values[axis];
      double below = 0;
      double excess = 0;
      for (const Example& example : examples) {
        const auto counted = static_cast<double>(example.values[axis] <= threshold);
        below += counted;
        excess += counted * (example.loss - node.mean);
      }
      const double gain = below < count ? excess * excess * count / (below * (count - below)) : 0;
      if (gain > node.gain + 1e-15) node = {node.mean, gain, axis, threshold};
    }
  }

  size_t grow(std::span<Example> examples, int depth, Generator& generator) {
    Node node;
    for (const Example& example : examples) node.mean += example.loss / static_cast<double>(examples.size());
    if (depth < kDeepest && examples.size() > 1) choose_split(node, examples, generator);
    const size_t index = nodes_.size();
    nodes_.emplace_back();
    if (node.gain > 0) {
      const auto on_left = [&](const Example& example) { return example.values[node.axis] <= node.threshold; };
      const size_t left = examples.size() - std::ranges::partition(examples, on_left).size();
      node.left = grow(examples.first(left), depth + 1, generator);
      node.right = grow(examples.subspan(left), depth + 1, generator);
    }
    nodes_[index] = node;
    return index;
  }

  std::vector<Node> nodes_;
};

void add_shuffling_errors(const Tree& tree, std::span<const Example> unseen, std::vector<double>& by_axis) {
  for (size_t index = 0; index < unseen.size(); ++index) {
    Example example = unseen[index];
    const Example& other = unseen[(index + 1) % unseen.size()];
    const double error = tree.error(example);
    for (size_t axis = 0; axis < by_axis.size(); ++axis) {
      example.values[axis] = other.values[axis];
      by_axis[axis] += tree.error(example) - error;
      example.values[axis] = unseen[index].values[axis];
    }
  }
}

std::vector<double> effects_of(const Domain& domain, std::vector<Example> examples) {
  const size_t seen = std::min(examples.size() * 2 / 3, kMostTrialsInTree);
  const size_t used = std::min(examples.size(), seen + kMostTestsOfTree);
  const size_t trees = std::clamp<size_t>(20'000 / used, 16, 200);
  std::vector<double> errors(domain.dimensions());
  std::vector<double> gains(domain.dimensions());
  Generator generator(0, 0);
  for (size_t round = 0; round < trees; ++round) {
    for (size_t index = 0; index < used; ++index)
      std::swap(examples[index], examples[index + generator.below(examples.size() - index)]);
    std::vector<Example> drawn(examples.begin(), examples.begin() + static_cast<std::ptrdiff_t>(used));
    order_choices(domain, drawn, seen);
    const Tree tree(std::span<Example>(drawn).first(seen), generator);
    add_shuffling_errors(tree, std::span<Example>(drawn).subspan(seen), errors);
    tree.add_gains(gains);
  }
  for (double& error : errors) error = std::max(error, 0.0);
  // With a handful of trials the trees may predict nothing; then say what they split by.
  return std::ranges::max(errors) > 1e-12 ? errors : gains;
}

}  // namespace

std::map<std::string, double> importance(const Space& space, const std::vector<Trial>& trials) {
  Space varied;
  std::ranges::copy_if(space, std::back_inserter(varied), [](const Parameter& item) { return Axis(item).size() > 1; });
  const Domain domain(varied);
  std::vector<Example> examples;
  for (const Trial& trial : trials) {
    if (trial.state != Trial::State::kComplete || !trial.loss || !std::isfinite(*trial.loss)) continue;
    if (std::optional<Point> point = domain.read(trial.assignment))
      examples.push_back({std::move(*point), *trial.loss});
  }
  if (varied.empty() || examples.size() < kFewestTrials || !normalise_losses(examples)) return {};

  const std::vector<double> effects = effects_of(domain, std::move(examples));
  const double total = std::accumulate(effects.begin(), effects.end(), 0.0);
  if (total == 0) return {};
  std::map<std::string, double> shares;
  for (const Parameter& parameter : space) shares[parameter.name] = 0;
  for (size_t axis = 0; axis < effects.size(); ++axis) shares[domain.axes()[axis].name()] = effects[axis] / total;
  return shares;
}

}  // namespace trainledger::search
