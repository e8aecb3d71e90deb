#include "services/local/kubelet.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>

#include "services/codec/observations.h"
#include "services/json/utf8.h"
#include "services/local/output.h"
#include "services/model/strings.h"
#include "services/output/reader.h"
#include "services/reduce/attempts.h"
#include "services/reduce/options.h"
#include "services/reduce/troubles.h"

namespace trainledger::local {
namespace {

constexpr Millis kSampleInterval = 200;
constexpr Millis kStacksWait = 700;
constexpr Millis kRelaunchAfter = 5 * kSecond;
constexpr const char* kCrashLoop = "CrashLoopBackOff";

bool has_failed(const Container& container) {
  return container.exit && container.exit->code != 0 && !container.sidecar;
}

// Whether nothing more should start: the pod is deleted, or its outcome is settled.
bool is_winding_down(const Pod& pod) {
  return pod.deleting_at != 0 ||
         std::ranges::any_of(pod.containers, [](const Container& c) { return c.init && has_failed(c); }) ||
         std::ranges::all_of(pod.containers, [](const Container& c) { return c.init || c.exit; });
}

bool is_collector(const Container& container) { return container.name == names::kCollectorContainer; }

bool is_sampled(const reduce::Job& job, const Pod& pod, const Container& container) {
  return (!container.init || is_collector(container)) &&
         (reduce::is_primary(job, pod, container.name) || reduce::is_trainer_pod(job, pod));
}

// The output that holds the scalars of its event files. No container's name has an underscore.
std::string scalars_name(const Container& container) { return container.name + "_tensorboard"; }

OutputSlice examined_output(const Path& directory) {
  return read_output(directory, tail_offset(directory, output::kExaminedOutputLines, output::kExaminedOutputBytes),
                     2 * output::kExaminedOutputBytes, true);
}

// After a failure, `restarts` counts the run that is waited for only once it has begun.
int64_t next_run(const Container& container) {
  return container.restarts + (container.last_exit && container.running_since == 0 ? 1 : 0);
}

}  // namespace

struct Kubelet::Sync {
  const engine::Round& round;
  const reduce::Job& job;
  const reduce::PodRecord& record;
  Pod& pod;  // The new state.
  engine::Inputs& inputs;
};

Millis back_off(int64_t failures) {
  return std::min(Millis{250} << std::clamp<int64_t>(failures, 0, 10), 30 * kSecond);
}

Path Kubelet::run_directory(const Pod& pod, const Container& container) const {
  const auto index = std::ranges::find(pod.containers, container.name, &Container::name) - pod.containers.begin();
  return machine_.directory.pod(pod.uid) / "runs" / fmt::format("{}.{}", index, next_run(container));
}

bool Kubelet::sync(const engine::Round& round, const reduce::Job& job, const reduce::PodRecord& record,
                   engine::Inputs& inputs) {
  Pod pod = record.pod;
  const Sync sync{round, job, record, pod, inputs};

  // Written before looking, so that a supervisor that is still loading either shows up now or sees it.
  const bool winding_down = is_winding_down(pod);
  const Path pod_directory = machine_.directory.pod(pod.uid);
  if (winding_down) system::File(pod_directory / "stop", O_WRONLY | O_CREAT).write("");
  pod.frozen_since = 0;
  for (Container& container : pod.containers) {
    if (!container.exit) poll(sync, container);
  }
  const auto is_frozen = [](const auto& item) { return item.second.pod.frozen_since != 0; };
  if (job.fired_timers.contains(reduce::kStallTimer) || std::ranges::any_of(job.pods, is_frozen))
    save_output_if_hung(sync);
  if (!is_winding_down(pod)) start_next(sync);

  const bool ended =
      winding_down && std::ranges::none_of(pod.containers, [](const Container& c) { return c.running_since != 0; });
  if (ended) {
    const bool succeeded = std::ranges::all_of(
        pod.containers, [](const Container& c) { return c.sidecar || (c.exit && c.exit->code == 0); });
    pod.phase = succeeded ? PodPhase::kSucceeded : PodPhase::kFailed;
    // A container's exit is reported only after its last sample.
    if (const auto& container = std::ranges::find_if(
            pod.containers, [&](const Container& c) { return reduce::is_primary(job, pod, c.name); });
        container != pod.containers.end()) {
      const auto cursor = job.output_cursors.find(pod.uid + "/" + container->name);
      inputs.emplace_back(
          engine::Report{job.uid, SamplesRecorded{.pod = pod.uid,
                                                  .container = container->name,
                                                  .cursor = cursor == job.output_cursors.end() ? "" : cursor->second,
                                                  .end = true}});
    }
    remove_volumes(machine_.directory, pod.uid);
    memos_.erase(pod.uid);
  } else if (std::ranges::any_of(pod.containers, [](const Container& c) {
               return !c.init && (c.running_since != 0 || c.exit || c.last_exit);
             })) {
    pod.phase = PodPhase::kRunning;
  }
  if (pod == record.pod) return false;
  inputs.emplace_back(observation_of(pod, job.ns(), ended && pod.deleting_at != 0));
  return true;
}

void Kubelet::poll(const Sync& sync, Container& container) {
  RunState run = inspect_run(run_directory(sync.pod, container), sync.round.now);
  if (run.started_at == 0 && container.running_since == 0) return;
  if (run.started_at == 0)
    run.exit = {137, "ContainerStatusUnknown", "its files are gone", container.running_since, sync.round.now};
  if (container.running_since == 0) {
    container.restarts = next_run(container);
    container.running_since = run.started_at;
    container.waiting = {};
  }
  sync.pod.frozen_since = earliest(sync.pod.frozen_since, run.frozen_since);
  // The exit is reported only after the last sample.
  const bool drained = take_samples(sync, container, run.exit.has_value());
  backlog_ = backlog_ || (run.exit && !drained);
  if (!run.exit || !drained) return;

  container.running_since = 0;
  if (run.exit->reason == kTerminated && sync.pod.disruption.reason.empty() && !container.sidecar)
    sync.pod.disruption = {kTerminated, "its supervisor was told to end", run.exit->finished_at};
  const bool failed = run.exit->code != 0;
  if (failed && !container.sidecar && (sync.pod.deleting_at == 0 || run.exit->finished_at < sync.pod.deleting_at)) {
    const OutputSlice tail = examined_output(machine_.directory.output(sync.pod.uid, container.name));
    sync.inputs.emplace_back(
        engine::Report{sync.job.uid, patterns_.saved_output(sync.pod.uid, container.name, tail.bytes, run.exit->code)});
  }
  const bool restarts = container.sidecar ||
                        (failed && field(pod_template_of(sync.job, sync.pod), "spec", "restartPolicy") == "OnFailure");
  if (restarts && !is_winding_down(sync.pod)) {
    container.last_exit = run.exit;
    container.waiting = {kCrashLoop};
  } else {
    container.exit = run.exit;
  }
}

// First its Python processes are asked for their stacks, so that these are the last of it.
void Kubelet::save_output_if_hung(const Sync& sync) {
  const auto main =
      std::ranges::find_if(sync.pod.containers, [](const Container& c) { return !c.init && c.running_since != 0; });
  const std::string occasion = main == sync.pod.containers.end() ? "" : reduce::occasion_of_hang(sync.job);
  if (occasion.empty() || (sync.record.saved_output && sync.record.saved_output->occasion == occasion)) return;
  Memo& memo = memos_[sync.pod.uid][main->name];
  const Path output = machine_.directory.output(sync.pod.uid, main->name);
  if (std::exchange(memo.hang, occasion) != occasion) {
    const TimedLines lines = timed_lines(output, examined_output(output));
    memo.last_line_at = std::max<Millis>(lines.empty() ? 0 : lines.back().first, 1);
    memo.stacks_asked_at = sync.round.now;
    ask_for_stacks(run_directory(sync.pod, *main));
  }
  if (sync.round.now < memo.stacks_asked_at + kStacksWait) return;
  OutputSaved saved = patterns_.saved_output(sync.pod.uid, main->name, examined_output(output).bytes, 0);
  saved.occasion = occasion;
  saved.last_line_at = memo.last_line_at;
  sync.inputs.emplace_back(engine::Report{sync.job.uid, std::move(saved)});
}

// True once all that the container has printed so far is in the log.
bool Kubelet::take_samples(const Sync& sync, const Container& container, bool finished) {
  if (!is_sampled(sync.job, sync.pod, container)) return true;
  Memo& memo = memos_[sync.pod.uid][container.name];
  if (!finished && sync.round.now < memo.scanned_at + kSampleInterval) return false;

  const reduce::Job& job = sync.job;
  bool more = false;
  for (const std::string& name : {container.name, scalars_name(container)}) {
    auto sampler = memo.samplers.find(name);
    if (sampler == memo.samplers.end()) {
      const Path directory = machine_.directory.output(sync.pod.uid, name);
      if (!std::filesystem::exists(directory)) continue;
      output::OutputReader::Rules rules{reduce::is_primary(job, sync.pod, name) ? job.rule : std::nullopt,
                                        job.object.annotation(names::kPatternsAnnotation),
                                        name != container.name || is_collector(container)};
      sampler = memo.samplers.try_emplace(name, directory, std::move(rules)).first;
    }
    const int64_t logged = parse_integer(value_in(job.output_cursors, sync.pod.uid + "/" + name)).value_or(0);
    Sampler::Taken taken = sampler->second.take(logged, finished, job.progress.samples >= output::kMaxSamples);
    more = more || taken.more;
    if (!taken.recorded) continue;
    taken.recorded->pod = sync.pod.uid;
    taken.recorded->container = name;
    sync.inputs.emplace_back(engine::Report{job.uid, std::move(*taken.recorded)});
  }
  memo.scanned_at = more ? 0 : sync.round.now;
  return !more;
}

void Kubelet::start_next(const Sync& sync) {
  for (Container& container : sync.pod.containers) {
    if (!container.exit && container.running_since == 0) start(sync, container);
    const bool lets_next_start =
        container.sidecar ? container.running_since != 0 || container.last_exit : container.exit.has_value();
    if (container.init && !lets_next_start) return;
  }
}

void Kubelet::start(const Sync& sync, Container& container) {
  Memo& memo = memos_[sync.pod.uid][container.name];
  const Millis now = sync.round.now;
  if (container.last_exit && now < container.last_exit->finished_at + back_off(container.restarts)) return;
  if (memo.launched_run == next_run(container) && now < memo.launched_at + kRelaunchAfter) return;
  const Json pod_template = pod_template_of(sync.job, sync.pod);
  const Json& spec =
      entry(field(pod_template, "spec", container.init ? "initContainers" : "containers"), container.name);
  try {
    Launch what = prepare_launch({machine_, sync.round.resources, sync.job, sync.record, pod_template, spec});
    what.run_directory = run_directory(sync.pod, container);
    what.output_directory = machine_.directory.output(sync.pod.uid, container.name);
    what.is_sampled = is_sampled(sync.job, sync.pod, container);
    if (what.is_sampled && !is_collector(container))
      what.scalars_directory = machine_.directory.output(sync.pod.uid, scalars_name(container));
    what.watches_for_hangs = reduce::wants_recovery(sync.job);
    what.stop_file = machine_.directory.pod(sync.pod.uid) / "stop";
    launch(what);
    memo.launched_at = now;
    if (container.waiting.reason != kCrashLoop) container.waiting = {};
  } catch (const std::exception& error) {
    container.waiting = {"CreateContainerConfigError", shorten(error.what(), 500)};
    memo.launched_at = now - kRelaunchAfter + kSecond / 2;
  }
  memo.launched_run = next_run(container);
}

}  // namespace trainledger::local
