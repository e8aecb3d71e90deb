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

namespace trainledger::kubernetes {
namespace {

constexpr Millis kFollowInterval = 3 * kSecond;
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
std::optional<std::string> read_to_last_line(Client& client, LogQuery query, const std::stop_token& stop) {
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
    const bool is_first_rank = record.pod.index == 0 && record.pod.job_index == 0 && record.started_at != 0;
    if (!record.output_read && ((follow_ && is_first_rank) || !reduce::primary_container(job, record).empty()))
      follow(job, record);
  }
  for (auto& [attempt, pods] : failed) {
    std::ranges::stable_sort(pods, {}, [](const reduce::PodRecord* record) {
      return std::pair(record->fault->exit.finished_at, record->fault->exit.reason == "Error");
    });
    size_t wanted = kFirstTails;
    for (size_t i = 0; i < std::min({pods.size(), wanted, kMostTails}); ++i) {
      if (pods[i]->only_lost_its_peer()) ++wanted;
      if (!pods[i]->gone) save_tail(job, *pods[i]);
    }
  }
}

void OutputCollector::ask_for_pods(const std::string& stream, const std::string& target) {
  reads_.add("the pods of job " + stream, [this, stream, target](const std::stop_token& stop) {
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

void OutputCollector::save_tail(const reduce::Job& job, const reduce::PodRecord& record) {
  const Millis failed_at = record.fault->exit.finished_at;
  // An evicted pod goes on printing until it has stopped.
  const bool final = !record.live() || !record.fault->container.empty();
  const std::string occasion = fmt::format("{} {}", failed_at, final ? "ended" : "ending");
  if ((record.saved_output && record.saved_output->occasion == occasion) ||
      !tails_asked_[job.uid].insert(record.pod.uid + occasion).second)
    return;

  const Container& container = main_container(record.pod, text_or(record.fault->container, names::kTrainerContainer));
  const LogQuery query{.ns = job.ns(),
                       .pod = record.pod.name,
                       .container = container.name,
                       .tail = output::kExaminedOutputLines,
                       .previous = !record.fault->container.empty() && !container.exit,
                       .finished = true};
  tails_.add("the last output of pod " + record.pod.uid,
             [this, query, occasion, stream = job.uid, uid = record.pod.uid](const std::stop_token& stop) {
               persist(
                   [&] {
                     const auto output = read_to_last_line(client_, query, stop);
                     if (!output) return;
                     OutputSaved saved = patterns_.saved_output(uid, query.container, *output);
                     saved.occasion = occasion;
                     sink_({engine::Report{stream, std::move(saved)}});
                   },
                   stop);
             });
}

void OutputCollector::follow(const reduce::Job& job, const reduce::PodRecord& record) {
  const Pod& pod = record.pod;
  const std::string primary = reduce::primary_container(job, record);
  const Container& container = main_container(pod, text_or(primary, names::kTrainerContainer));
  if (!followed_.contains(pod.uid)) {
    if (primary.empty() && (record.gone || job.job_set.is_null() || !reduce::is_trainer_pod(job, pod))) return;
    const auto cursor = job.output_cursors.find(pod.uid + "/" + container.name);
    const auto& added = followed_[pod.uid] = std::make_shared<Followed>();
    added->stream = job.uid;
    added->pod_uid = pod.uid;
    added->for_study = !primary.empty();
    if (added->for_study) added->reader = OutputReader(job.rule);
    added->query = {job.ns(), pod.name, container.name, cursor == job.output_cursors.end() ? "" : cursor->second};
  }
  const auto& followed = followed_[pod.uid];
  followed->restarts = container.restarts;
  // At once, for the pod may be deleted soon.
  if (!record.live() && !followed->ended.exchange(true)) queue_read(followed);
}

void OutputCollector::tick(const engine::Round& round) {
  if (std::abs(round.now - ticked_at_) < kFollowInterval) return;
  ticked_at_ = round.now;
  for (const auto& [stream, unheard] : unheard_) {
    if (round.now >= unheard.ask_at) ask_for_pods(stream, unheard.target);
  }
  std::erase_if(tails_asked_, [&](const auto& item) { return !round.jobs.contains(item.first); });
  // While a task still holds one, its cursor is ahead of the log's.
  std::erase_if(followed_, [&](const auto& item) {
    const Followed& followed = *item.second;
    return !round.jobs.contains(followed.stream) && item.second.use_count() == 1 && !followed.must_retry;
  });
  for (const auto& [uid, followed] : followed_) {
    if (followed->must_retry.exchange(false) || !followed->ended) queue_read(followed);
  }
}

void OutputCollector::queue_read(const std::shared_ptr<Followed>& followed) {
  reads_.add("the output of pod " + followed->pod_uid, [this, followed](const std::stop_token& stop) {
    const bool ended = followed->ended;
    const auto read = [&] {
      if (const int64_t restarts = followed->restarts; restarts > followed->restarts_read) {
        read_samples(*followed, /*previous=*/true, /*finished=*/true, stop);
        followed->restarts_read = restarts;
      }
      read_samples(*followed, /*previous=*/false, ended, stop);
    };
    ended ? read_to_end(*followed, read, stop) : read();
  });
}

void OutputCollector::read_to_end(Followed& followed, const std::function<void()>& read, const std::stop_token& stop) {
  if (!followed.for_study) return persist(read, stop);
  SamplesRecorded end{.pod = followed.pod_uid, .container = followed.query.container, .end = true};
  try {
    persist(read, stop);
  } catch (const Error& error) {
    if (stop.stop_requested()) throw;
    end.error = "its output could not be read: " + shorten(error.what(), 500);
  }
  end.cursor = followed.query.cursor;
  try {
    sink_({engine::Report{followed.stream, std::move(end)}});
  } catch (const Error&) {
    followed.must_retry = true;  // The trial's result waits for this.
    throw;
  }
}

void OutputCollector::read_samples(Followed& followed, bool previous, bool finished, const std::stop_token& stop) {
  LogQuery& query = followed.query;
  query.previous = previous;
  query.finished = finished;
  while (const auto page = read_pod_log(client_, query, stop)) {
    std::vector<Sample> samples;
    for (const auto& [time, line] : page->lines) {
      for (Sample& sample : followed.reader.read(line)) {
        if (sample.time == 0) sample.time = time;
        samples.push_back(std::move(sample));
      }
    }
    if (!samples.empty()) {
      sink_({engine::Report{followed.stream,
                            SamplesRecorded{followed.pod_uid, query.container, page->cursor, std::move(samples)}}});
    }
    query.cursor = page->cursor;
    if (!page->more) return;
  }
}

void OutputCollector::stop() {
  tails_.stop();
  reads_.stop();
}

}  // namespace trainledger::kubernetes
