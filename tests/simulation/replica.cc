#include "tests/simulation/replica.h"

#include "services/codec/observations.h"
#include "services/reduce/attempts.h"

namespace trainledger::simulation {

using Action = Effect::Action;

std::vector<std::string> Replica::kinds() const {
  std::vector<std::string> all = {names::kClusterRuntime, names::kOptimizationJob, names::kExperiment, names::kTrial,
                                  names::kTrainJob,       names::kJobSet,          names::kPod,        names::kTrialJob,
                                  names::kTrialPod,       names::kPyTorchJob,      names::kJaxJob};
  if (cluster_.has_nodes()) all.emplace_back(names::kNode);
  return all;
}

Replica::Replica(storage::Store& store, Cluster& cluster, Dice& dice, Millis skew,
                 std::function<void(const Json&)> on_create, engine::Limits limits)
    : cluster_(cluster),
      dice_(dice),
      skew_(skew),
      on_create_(std::move(on_create)),
      clock_(cluster.now() + skew),
      engine_(store, clock_, this,
              {.origin = "simulation",
               .settings = {.manage = true,
                            .stall_after = cluster.has_nodes() ? 20 * kSecond : 0,
                            .other_kinds = {names::kExperiment, names::kOptimizationJob, names::kPyTorchJob,
                                            names::kJaxJob},
                            .recovery = cluster.has_nodes()},
               .offload = [this](const std::string&, auto work) { questions_.push_back(std::move(work)); },
               .limits = limits}) {
  for (const auto& kind : kinds()) watches_[kind].heard_at = store.head().time;
  committed_watches_ = watches_;
}

engine::Engine& Replica::engine() {
  clock_.set(cluster_.now() + skew_);
  if (must_reload_) engine_.reload();
  must_reload_ = false;
  return engine_;
}

bool Replica::current() const {
  return std::ranges::none_of(committed_watches_, [](const auto& item) { return item.second.must_list; }) &&
         std::ranges::none_of(watches_, [](const auto& item) { return item.second.must_list; });
}

bool Replica::is_idle() const {
  return current() && !must_reload_ && !engine_.has_work() && orders_.empty() && replies_.empty() && unheard_.empty() &&
         questions_.empty() && answers_.empty() &&
         std::ranges::all_of(watches_, [&](const auto& item) { return item.second.version == cluster_.version(); });
}

void Replica::list(const std::string& kind, Watch& watch) {
  if (watch.heard_at != 0 && watch.heard_at < clock_.now() && kind == names::kJobSet)
    engine_.submit(engine::Gap{watch.heard_at, clock_.now()});
  engine::Listed listed{.kind = kind, .version = cluster_.version()};
  const std::string prefix = (kind == names::kTrialJob   ? names::kBatchJob
                              : kind == names::kTrialPod ? names::kPod
                                                         : kind) +
                             "/";
  for (auto next = cluster_.objects().lower_bound(prefix);
       next != cluster_.objects().end() && next->first.starts_with(prefix); ++next) {
    Observation seen = observation_of(next->second).value();
    if (seen.kind != kind) continue;
    seen.listed = true;
    listed.uids.insert(seen.uid);
    engine_.submit(std::move(seen));
  }
  engine_.submit(std::move(listed));
  watch = {cluster_.version(), false, clock_.now()};
}

void Replica::listen(const Faults& faults, bool everything) {
  engine();
  for (const auto& kind : kinds()) {
    Watch& watch = watches_.at(kind);
    if (!everything && dice_.percent(40)) continue;
    if (watch.must_list) {
      list(kind, watch);
      continue;
    }
    const auto& history = cluster_.history(kind);
    auto next = history.upper_bound(watch.version);
    if (next != history.begin() && dice_.percent(faults.stale_event))
      engine_.submit(std::next(history.begin(), dice_.below(std::distance(history.begin(), next)))->second);
    for (; next != history.end() && (everything || dice_.percent(80)); ++next) {
      engine_.submit(next->second);
      watch.version = next->first;
    }
    if (next == history.end()) watch = {cluster_.version(), false, clock_.now()};
  }
  if (everything || dice_.percent(70)) {
    for (engine::Input& reply : std::exchange(replies_, {})) engine_.submit(std::move(reply));
  }
  read_output(everything);
  hear_advice(faults, everything);
  if (everything || dice_.percent(30)) ask_for_pods();
}

void Replica::hear_advice(const Faults& faults, bool everything) {
  for (; !questions_.empty() && (everything || dice_.percent(70)); questions_.pop_front())
    answers_.push_back(questions_.front()());
  while (!answers_.empty() && (everything || dice_.percent(60))) {
    for (const engine::Input& answer : answers_.front()) engine_.submit(answer);
    if (dice_.percent(2 * faults.stale_event)) answers_.push_back(answers_.front());
    answers_.pop_front();
  }
}

void Replica::ask_for_pods() {
  for (const auto& stream : std::exchange(unheard_, {})) {
    for (const auto& [key, object] : cluster_.objects()) {
      if (kind_of(object) == names::kPod) engine_.submit(observation_of(object).value());
    }
    engine_.submit(engine::Report{stream, PodsListed{}});
  }
}

void Replica::read_output(bool everything) {
  std::vector<std::string> finished;
  for (auto& [pod, followed] : followed_) {
    const std::vector<double>& output = cluster_.output_of(pod);
    if ((!everything && dice_.percent(40)) || (followed.lines == output.size() && !followed.ended)) continue;
    SamplesRecorded recorded{
        .pod = pod, .container = "node", .cursor = std::to_string(output.size()), .end = followed.ended};
    for (; followed.lines < output.size(); ++followed.lines)
      recorded.samples.push_back({.metrics = {{"loss", std::to_string(output[followed.lines])}}});
    if (followed.failed) engine_.submit(engine::Report{followed.stream, OutputSaved{{pod, "node", "it broke"}}});
    engine_.submit(engine::Report{followed.stream, std::move(recorded)});
    if (followed.ended) finished.push_back(pod);
  }
  for (const auto& pod : finished) followed_.erase(pod);
}

bool Replica::commit() {
  try {
    engine().commit();
    committed_watches_ = watches_;
    return true;
  } catch (const Error& error) {
    if (error.code() != Code::kUnavailable) throw;
    for (auto& [kind, watch] : watches_) {
      const bool expired = watch.must_list;
      watch = committed_watches_.at(kind);
      watch.must_list = watch.must_list || expired;
    }
    followed_.clear();
    must_reload_ = true;
    return false;
  }
}

void Replica::act() { engine().act(); }

engine::Inputs Replica::advance(const engine::Round& round) {
  std::erase_if(orders_, [&](const Order& order) { return !round.wants(order.stream, order.effect.key()); });
  const auto add = [&](const std::string& stream, const Effect& effect) {
    ++effects_wanted_;
    std::erase_if(orders_,
                  [&](const Order& order) { return order.stream == stream && order.effect.key() == effect.key(); });
    orders_.push_back({stream, effect});
  };
  for (const auto& [stream, effect] : round.effects) add(stream, effect);
  for (const auto& [study, effect] : round.study_effects) add(study->uid, effect);

  for (const auto& stream : round.changed) {
    const reduce::Job& job = round.jobs.at(stream);
    if (reduce::lacks_pod_updates(job)) unheard_.insert(stream);
    for (const auto& [uid, record] : job.pods) {
      if (record.output_read ||
          (cluster_.has_nodes() ? record.started_at == 0 : reduce::primary_container(job, record).empty()))
        continue;
      const auto cursor = job.output_cursors.find(uid + "/node");
      Followed& followed =
          followed_
              .try_emplace(uid, Followed{stream, cursor == job.output_cursors.end() ? 0 : std::stoul(cursor->second)})
              .first->second;
      followed.ended = !record.live();
      followed.failed = record.fault.has_value();
    }
  }
  return {};
}

void Replica::send(const Faults& faults, bool everything) {
  while (!orders_.empty() && (everything || dice_.percent(75))) {
    const auto chosen = orders_.begin() + (everything ? 0 : dice_.below(std::ssize(orders_)));
    const Order order = std::move(*chosen);
    orders_.erase(chosen);
    if (dice_.percent(faults.lost_request)) continue;
    std::optional<engine::Input> reply;
    if (order.effect.action == Action::kCreate && dice_.percent(faults.refusal)) {
      reply = engine::Report{order.stream, EffectFailed{{order.effect.key(), 403, "exceeded quota"}}};
    } else {
      reply = carry_out(order);
    }
    if (reply && !dice_.percent(faults.lost_reply)) replies_.push_back(std::move(*reply));
  }
}

std::optional<engine::Input> Replica::carry_out(const Order& order) {
  const Effect& effect = order.effect;
  const Json* present = cluster_.find(effect.kind, effect.name);
  if (effect.kind == names::kService) return std::nullopt;
  if (effect.kind == names::kChildJobs) return engine::Report{order.stream, EffectDone{effect.key()}};
  if (effect.action == Action::kCreate) {
    if (present == nullptr) on_create_(tree_of(effect.body));
    if (present == nullptr || owner_of(*present) == order.stream)
      return observation_of(present == nullptr ? cluster_.create(tree_of(effect.body)) : *present);
    return engine::Report{order.stream,
                          EffectFailed{{effect.key(), 409, "one of that name exists, and belongs to something else"}}};
  }
  if (present == nullptr || (!effect.uid.empty() && uid_of(*present) != effect.uid)) return std::nullopt;
  if (effect.version != 0 && field(*present, "metadata", "resourceVersion") != std::to_string(effect.version))
    return std::nullopt;
  if (effect.action == Action::kDelete) {
    cluster_.ask_to_delete(effect.kind, effect.name, tree_of(effect.body));
    return std::nullopt;
  }
  Json object = effect.action == Action::kUpdate ? present->patch(tree_of(effect.body)) : *present;
  if (effect.action == Action::kUpdateStatus) object["status"] = tree_of(effect.body);
  return observation_of(object == *present ? object : cluster_.update(object));
}

}  // namespace trainledger::simulation
