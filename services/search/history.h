#pragma once

#include <deque>
#include <span>

#include "services/search/domain.h"
#include "services/search/search.h"

namespace trainledger::search {

// Less is better: complete trials by their loss, then pruned ones, those that got further first, then failed ones.
struct Standing {
  Trial::State state = Trial::State::kRunning;
  int64_t shortfall = 0;  // Minus the place of a pruned trial's last mark.
  double loss = 0;

  auto operator<=>(const Standing&) const = default;
};

Standing standing_of(const Trial& trial);

// What samplers know of a trial.
struct Record {
  int64_t number = 0;  // 0 in an earlier study.
  Standing standing;
  Point point;
  Position position;
  std::vector<double> other_losses;

  bool running() const { return standing.state == Trial::State::kRunning; }
  bool complete() const { return standing.state == Trial::State::kComplete; }
  bool failed() const { return standing.state == Trial::State::kFailed; }
};

using Records = std::vector<const Record*>;

// A total order, so that ties do not depend on which update came first.
bool better(const Record* left, const Record* right);

// The trials that fit the domain, indexed so that an update to one costs little however many there are.
class History {
 public:
  explicit History(const Space& space) : domain_(space) {}
  History(const History&) = delete;
  History& operator=(const History&) = delete;

  // Both say whether anything changed.
  bool tell(int64_t number, const Trial& trial);
  bool tell_earlier(const Trial& trial);

  const Domain& domain() const { return domain_; }
  const std::map<int64_t, Record>& own() const { return own_; }
  // Finished trials, those of earlier studies too, best first.
  const Records& ranked() const { return ranked_; }
  // The part of them that did not fail.
  std::span<const Record* const> usable() const;
  // At most `limit`, newest first.
  Records running(size_t limit) const;

  bool taken(const Point& point) const { return holders_.contains(point); }
  bool exhausted() const { return holders_.size() >= domain_.size(); }
  // Goes up when a point stops being taken, which needs an update that changes a trial's assignment.
  uint64_t releases() const { return releases_; }

 private:
  void list(const Record& record);
  void unlist(const Record& record);

  Domain domain_;
  std::map<int64_t, Record> own_;
  std::deque<Record> earlier_;
  Records ranked_;
  std::map<int64_t, const Record*> running_;
  std::map<Point, int> holders_;
  uint64_t releases_ = 0;
};

}  // namespace trainledger::search
