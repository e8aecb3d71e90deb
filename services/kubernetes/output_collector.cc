#include "services/kubernetes/output_collector.h"

#include <fmt/core.h>

#include <algorithm>

#include "services/codec/observations.h"
#include "services/engine/clock.h"
#include "services/json/utf8.h"
#include "services/model/observation.h"
#include "services/model/strings.h"
#include "services/output/reader.h"
#include "services/reduce/attempts.h"
#include "services/reduce/troubles.h"

namespace trainledger::kubernetes {
namespace {

constexpr Millis kTickInterval = 3 * kSecond;
constexpr int kTries = 4;

// The earliest failures of an attempt are saved, and one more for each that turns out to have only lost a peer.
constexpr size_t kFirstTails = 4;
constexpr size_t kMostTails = 512;

const Container& main_container(const Pod& pod, const std::string& preferred) {
  const auto named = std::ranges::find(pod.containers, preferred, &Container::name);
  if (named != pod.containers.end()) return *named;
  const auto first = std::ranges::find(pod.containers, false, &Container::init);
  return first != pod.containers.end() ? *first : pod.containers.back();
}

// Nobody asks again for the output of a pod that has ended.
void persist(const std::function<void()>& action, const std::stop_token& stop) {
  BackOff back_off;
  for (int tries = 1;; ++tries) {
    try {
      return action();
    } catch (const Error& error) {
      if (tries == kTries || error.code() == Code::kForbidden || !sleep_for(back_off.next(), stop)) throw;
    }
  }
}

// Long lines may fill more than one page.
std::optional<std::string> read_to_last_line(Client& client, LogQuery& query, const std::stop_token& stop) {
  std::optional<std::string> output;
  for (bool more = true; more;) {
    const auto page = read_pod_log(client, query, stop);
    if (!page) break;
    output = output.value_or("") + page->text();
    output->erase(0, output->size() - std::min(output->size(), output::kExaminedOutputBytes));
    query.cursor = page->cursor;
    more = page->more;
  }
  return output;
}

}  // namespace

void OutputCollector::look_at(const reduce::Job& job) {
  if (reduce::lacks_pod_updates(job)) {
    const char* label = job.is_batch_job() ? names::kTrialLabel : names::kJobSetNameLabel;
    const std::string query = system::query_string({{"labelSelector", fmt::format("{}={}", label, job.name())}});
    unheard_.try_emplace(job.uid, Unheard{path_of("v1", names::kPod, job.ns()) + query, engine::wall_time() + kSecond});
  } else {
    unheard_.erase(job.uid);
  }

  std::map<int64_t, reduce::Pods> failed;
  for (const auto& [uid, record] : job.pods) {
    if (record.pod.containers.empty() || record.pod.node.empty()) continue;
    if (record.fault) failed[record.attempt].push_back(&record);
    follow(job, record);
  }
  for (auto& [attempt, pods] : failed) {
    // Of those that failed within one second, the lowest rank is blamed.
    std::ranges::stable_sort(pods, {}, [](const reduce::PodRecord* record) {
      const Pod& pod = record->pod;
      return std::tuple(record->fault->exit.finished_at, record->fault->exit.reason == "Error",
                        std::string_view(pod.replicated_job), pod.job_index, pod.index);
    });
    size_t wanted = kFirstTails;
    for (size_t i = 0; i < std::min({pods.size(), wanted, kMostTails}); ++i) {
      if (pods[i]->only_lost_its_peer()) ++wanted;
      if (!pods[i]->gone) save_tail_of_failure(job, *pods[i]);
    }
  }
  if (const std::string hang = reduce::occasion_of_hang(job); !hang.empty()) {
    for (const reduce::PodRecord* record : reduce::pods_of_present_attempt(job)) {
      if (record->live() && record->started_at != 0 && !record->fault) save_tail(job, *record, hang);
    }
  }
}

void OutputCollector::ask_for_pods(const std::string& stream, const std::string& target) {
  lists_.add("the pods of job " + stream, [this, stream, target](const std::stop_token& stop) {
    engine::Inputs inputs;
    const auto take = [&](Json& page) {
      for (Json& pod : page["items"]) {
        pod["kind"] = names::kPod;
        if (auto seen = observation_of(pod)) inputs.emplace_back(std::move(*seen));
      }
    };
    client_.list({.target = target}, take, stop);
    inputs.emplace_back(engine::Report{stream, PodsListed{}});
    sink_(std::move(inputs));
  });
}

void OutputCollector::save_tail_of_failure(const reduce::Job& job, const reduce::PodRecord& record) {
  const Millis failed_at = record.fault->exit.finished_at;
  // An evicted pod goes on printing until it has stopped.
  const bool final = !record.live() || !record.fault->container.empty();
  save_tail(job, record, fmt::format("{} {}", failed_at, final ? "ended" : "ending"));
}

void OutputCollector::save_tail(const reduce::Job& job, const reduce::PodRecord& record, const std::string& occasion) {
  if ((record.saved_output && record.saved_output->occasion == occasion) ||
      !tails_asked_[job.uid].insert(record.pod.uid + occasion).second)
    return;

  const bool hangs = !record.fault;
  const reduce::Fault fault = record.fault.value_or(reduce::Fault{});
  const Container& container = main_container(record.pod, text_or(fault.container, names::kTrainerContainer));
  const LogQuery query{.ns = job.ns(),
                       .pod = record.pod.name,
                       .container = container.name,
                       .tail = hangs ? output::kSavedOutputLines : output::kExaminedOutputLines,
                       .previous = !fault.container.empty() && !container.exit,
                       .finished = true};
  const auto save = [this, query, occasion, hangs, code = fault.exit.code, stream = job.uid,
                     uid = record.pod.uid](const std::stop_token& stop) {
    LogQuery read = query;
    const auto output = read_to_last_line(client_, read, stop);
    if (!output) return;
    OutputSaved saved = patterns_.saved_output(uid, query.container, *output, code);
    saved.occasion = occasion;
    if (hangs) saved.last_line_at = std::max<Millis>(time_of_cursor(read.cursor), 1);
    sink_({engine::Report{stream, std::move(saved)}});
  };
  tails_.add("the last output of pod " + record.pod.uid,
             [save](const std::stop_token& stop) { persist([&] { save(stop); }, stop); });
}

void OutputCollector::follow(const reduce::Job& job, const reduce::PodRecord& record) {
  const Pod& pod = record.pod;
  const std::string annotated = follow_ ? job.object.annotation(names::kOutputAnnotation) : "none";
  const bool kept = annotated != "none" && !job.output_erased;
  const bool is_first = pod.index == 0 && pod.job_index == 0;
  const bool is_ending =
      !record.live() || record.fault || pod.deleting_at != 0 || job.deleted_at != 0 || job.outcome || job.suspended();
  const std::string primary = reduce::primary_container(job, record);
  const bool study_waits = !primary.empty() && !record.output_read;
  if (!study_waits && (!kept || !(is_first || is_ending || annotated == "all"))) return;
  const bool is_sampled =
      kept && !job.job_set.is_null() && (is_first || annotated == "all") && reduce::is_trainer_pod(job, pod);
  const Container& main = main_container(
      pod, primary.empty() || primary == names::kCollectorContainer ? names::kTrainerContainer : primary);
  for (const Container& container : pod.containers) {
    const bool for_study = container.name == primary && study_waits;
    const bool of_tensorboard =
        container.name == names::kTensorBoardContainer || container.name == names::kCollectorContainer;
    const bool has_samples =
        for_study || (is_sampled && (!record.output_read || primary == names::kCollectorContainer) &&
                      (&container == &main || of_tensorboard));
    const bool has_run = container.running_since != 0 || container.exit || container.last_exit;
    const bool is_whole = has_samples || annotated == "all";
    const bool did_its_part = container.init && container.exit && container.exit->code == 0;
    if (!for_study && (!kept || !has_run || (!is_whole && (!is_ending || did_its_part)))) continue;
    const std::string key = pod.uid + "/" + container.name;
    const LogFollower::Status status{.ended = !record.live() || (container.exit && !for_study),
                                     .restarts = container.restarts,
                                     .thinned = job.progress.samples >= output::kMaxSamples};
    // Its name may be another pod's by now.
    if (record.gone && !for_study && !follower_.has(key)) continue;
    follower_.follow(key, status, [&] {
      WantedLog wanted{
          job.uid, pod.uid, {job.ns(), pod.name, container.name, value_in(job.output_cursors, key)}, {}, kept};
      if (!is_whole) wanted.query.tail = kTailLines;
      if (has_samples)
        wanted.rules = {for_study ? job.rule : std::nullopt, job.object.annotation(names::kPatternsAnnotation),
                        of_tensorboard};
      return wanted;
    });
  }
}

void OutputCollector::tick(const engine::Round& round) {
  if (std::abs(round.now - ticked_at_) < kTickInterval) return;
  ticked_at_ = round.now;
  for (const auto& [stream, unheard] : unheard_) {
    if (round.now >= unheard.ask_at) ask_for_pods(stream, unheard.target);
  }
  std::erase_if(tails_asked_, [&](const auto& item) { return !round.jobs.contains(item.first); });
  follower_.keep_only([&](const std::string& stream) { return round.jobs.contains(stream); });
}

void OutputCollector::stop() {
  tails_.stop();
  lists_.stop();
  follower_.stop();
}

}  // namespace trainledger::kubernetes
