#include "tests/bench/watched_jobs.h"

#include <fmt/core.h>

#include "services/codec/observations.h"
#include "services/json/reading.h"
#include "services/kubernetes/cluster_backend.h"
#include "services/local/origin.h"
#include "services/model/strings.h"
#include "services/render/render.h"
#include "services/system/crypto.h"
#include "storage/sqlite/sqlite_store.h"

namespace trainledger::test {
namespace {

constexpr int64_t kNodes = 512;

std::string second(Millis seconds) { return format_time(kStart + seconds * kSecond); }

// What an API server notes of who wrote which field.
Json field_set(const Json& value) {
  Json set = Json::object();
  if (!value.is_structured()) return set;
  for (const auto& item : value.items())
    set[value.is_object() ? "f:" + item.key() : "k:" + item.key()] = field_set(item.value());
  return set;
}

std::string line_of(Json object) {
  object["metadata"].update({{"namespace", "<namespace>"}, {"resourceVersion", "<version>"}});
  object["metadata"].emplace("creationTimestamp", second(0));
  object["metadata"]["managedFields"] = Json::array(
      {Json{{"manager", "controller"}, {"operation", "Update"}, {"time", second(0)}, {"fieldsV1", field_set(object)}}});
  return dump({{"type", "MODIFIED"}, {"object", std::move(object)}});
}

Json pod_of(const Json& job_set, const Json& batch_job, int64_t rank) {
  Json pod = yaml(R"(
    apiVersion: v1
    kind: Pod
    spec: {dnsPolicy: ClusterFirst, enableServiceLinks: true, preemptionPolicy: PreemptLowerPriority, priority: 0,
           schedulerName: default-scheduler, serviceAccountName: default, terminationGracePeriodSeconds: 30,
           tolerations: [{effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists}]}
    status: {phase: Pending, qosClass: Burstable})");
  pod["spec"].update(pod_spec(replicated_jobs(job_set).front()));
  const StringMap labels = {{names::kJobSetNameLabel, "<name>"},  {names::kJobSetUidLabel, uid_of(job_set)},
                            {names::kReplicatedJobLabel, "node"}, {names::kJobIndexLabel, "0"},
                            {names::kRestartLabel, "0"},          {names::kCompletionIndex, std::to_string(rank)}};
  pod["metadata"] = {{"name", fmt::format("<name>-node-0-{}-{}", rank, system::random_hex(3))},
                     {"uid", fmt::format("<uid{}>", 3 + rank)},
                     {"labels", labels},
                     {"annotations", labels},
                     {"ownerReferences", Json::array({owner_reference(batch_job)})}};
  return pod;
}

// Made, placed, being set up, running, and ended.
std::array<std::string, 5> life_of(Json pod, int64_t rank) {
  std::array<std::string, 5> lines = {line_of(pod)};
  Json& status = pod["status"];
  pod["spec"]["nodeName"] = fmt::format("gpu-<node{}>", rank / 8);
  status["conditions"].push_back(make_condition("PodScheduled", true, "", "", kStart + kSecond));
  lines[1] = line_of(pod);
  for (const char* type : {"Initialized", "Ready", "ContainersReady"})
    status["conditions"].push_back(make_condition(type, true, "", "", kStart + 2 * kSecond));
  Json& state = status["containerStatuses"][0]["state"];
  status["containerStatuses"][0].update(
      {{"name", "node"}, {"restartCount", 0}, {"containerID", system::random_hex(32)}});
  state = {{"waiting", {{"reason", "ContainerCreating"}}}};
  lines[2] = line_of(pod);
  status["phase"] = "Running";
  state = {{"running", {{"startedAt", second(5 + rank % 7)}}}};
  lines[3] = line_of(pod);
  status["phase"] = "Succeeded";
  state = {
      {"terminated",
       {{"exitCode", 0}, {"reason", "Completed"}, {"startedAt", second(5 + rank % 7)}, {"finishedAt", second(600)}}}};
  lines[4] = line_of(pod);
  return lines;
}

std::string filled(std::string_view line, const std::function<std::string(std::string_view)>& value_of) {
  std::string result;
  for (size_t open = line.find('<'); open != std::string_view::npos; open = line.find('<')) {
    const size_t close = line.find('>');
    result.append(line.substr(0, open)).append(value_of(line.substr(open + 1, close - open - 1)));
    line.remove_prefix(close + 1);
  }
  return result.append(line);
}

}  // namespace

WatchedJobs::WatchedJobs(int64_t pods) : pods_(pods) {
  Json job = train_job(fmt::format("trainer: {{numNodes: {}, image: 'example.com/vision:1.4', command: [python, "
                                   "train.py], resourcesPerNode: {{limits: {{nvidia.com/gpu: 1, memory: 16Gi}}}}}}",
                                   pods),
                       "<uid0>");
  job["metadata"].update({{"name", "<name>"}, {"labels", {{"team", "<team>"}}}});
  Json job_set = with_job_set_defaults(render::render_job(job, runtime("jax-distributed")).front());
  job_set["metadata"]["uid"] = "<uid1>";
  Json batch_job = {{"apiVersion", names::kBatchApi}, {"kind", names::kBatchJob}};
  batch_job["metadata"] = {
      {"name", "<name>-node-0"}, {"uid", "<uid2>"}, {"ownerReferences", Json::array({owner_reference(job_set)})}};

  std::array<std::vector<std::string>, 5> pod_steps;
  for (int64_t rank = 0; rank < pods; ++rank) {
    const auto life = life_of(pod_of(job_set, batch_job, rank), rank);
    for (size_t i = 0; i < life.size(); ++i) pod_steps.at(i).push_back(life.at(i));
  }
  const auto count = [&](int active, int ready, int succeeded) {
    const Json counts = {{"name", "node"},         {"active", active}, {"ready", ready},
                         {"succeeded", succeeded}, {"failed", 0},      {"suspended", 0}};
    job["status"]["jobsStatus"] = job_set["status"]["replicatedJobsStatus"] = Json::array({counts});
    return std::vector{line_of(job_set), line_of(job)};
  };
  steps_ = {{line_of(job)}, {line_of(job_set), line_of(batch_job)}};
  steps_.insert(steps_.end(),
                {count(1, 0, 0), pod_steps[0], pod_steps[1], pod_steps[2], pod_steps[3], count(1, 1, 0), pod_steps[4]});
  for (const auto& [object, type] : {std::pair(&job_set, "Completed"), std::pair(&job, "Complete")}) {
    (*object)["status"]["conditions"].push_back(
        make_condition(type, true, "AllJobsCompleted", "jobset completed successfully", kStart + 601 * kSecond));
  }
  steps_.push_back(count(0, 0, 1));
}

std::vector<std::string> WatchedJobs::next(int64_t count) {
  std::vector<std::vector<std::string>> uids(count, std::vector<std::string>(3 + pods_));
  for (auto& of_job : uids) std::ranges::generate(of_job, system::random_uuid);
  std::vector<std::string> lines;
  for (const auto& step : steps_) {
    for (int64_t i = 0; i < count; ++i) {
      const int64_t number = jobs_ + i;
      const auto value_of = [&](std::string_view blank) {
        if (blank == "version") return std::to_string(1'000'000 + ++version_);
        if (blank == "name") return fmt::format("train-{}", number);
        if (blank == "namespace") return fmt::format("project-{}", number % 10);
        if (blank == "team") return fmt::format("team-{}", number % 19);
        if (blank.starts_with("node")) return std::to_string((number % 61 + *parse_integer(blank.substr(4))) % kNodes);
        return uids[i][*parse_integer(blank.substr(3))];
      };
      for (const auto& line : step) lines.push_back(filled(line, value_of));
    }
  }
  jobs_ += count;
  return lines;
}

Observer::Observer(const std::string& store_path)
    : store_(storage::open_sqlite(store_path, storage::Access::kWrite)),
      engine_(*store_, clock_, this,
              {.origin = local::origin_for(*store_, system::Path(store_path).parent_path()),
               .builtin_runtimes = render::builtin_runtimes(),
               .limits = kubernetes::kClusterLimits}) {
  engine_.settle();
}

void Observer::take(const std::vector<std::string>& lines, size_t batch) {
  const Millis offset = clock_.now() - engine::wall_time();
  for (size_t i = 0; i < lines.size(); ++i) {
    engine_.submit(observation_of(field(parse_api_json(lines[i], "a line"), "object")).value());
    if ((i + 1) % batch != 0 && i + 1 != lines.size()) continue;
    clock_.set(engine::wall_time() + offset);
    engine_.settle();
  }
  clock_.set(std::max(clock_.now(), engine_.next_due()));
  engine_.settle();
}

}  // namespace trainledger::test
