#include "tests/support/fixtures.h"

#include "services/json/objects.h"
#include "services/render/merge.h"
#include "services/render/render.h"
#include "services/render/validate.h"
#include "services/system/crypto.h"

namespace trainledger::test {

Json yaml(std::string_view input) { return render::read_yaml(input, "test.yaml").at(0).value; }

Json train_job(std::string_view spec, const std::string& uid, const std::string& name) {
  Json job = {{"apiVersion", names::kTrainerApi},
              {"kind", names::kTrainJob},
              {"metadata", {{"name", name}}},
              {"spec", {{"runtimeRef", {{"name", "jax-distributed"}}}, {"trainer", {{"numNodes", 2}}}}}};
  job["spec"].merge_patch(yaml(spec));
  render::admit_object(job, "default");
  job["metadata"]["uid"] = uid;
  job["metadata"]["creationTimestamp"] = format_time(kStart);
  return job;
}

Json runtime(const std::string& name, std::string_view job_set_spec) {
  Json object = render::builtin_runtimes().at(object_key(names::kClusterRuntime, "", name));
  render::strategic_merge(object["spec"]["template"]["spec"], yaml(job_set_spec));
  object["metadata"]["uid"] = "runtime-" + name;
  return object;
}

std::vector<LogRecord> events_of(const storage::Store& store, const std::string& stream) {
  std::vector<LogRecord> events;
  storage::scan_records(store, stream, 0, [&](const LogRecord& event) {
    events.push_back(event);
    return true;
  });
  return events;
}

std::string refusal(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

TemporaryDirectory::TemporaryDirectory()
    : path_(std::filesystem::temp_directory_path() / ("trainledger-" + system::random_hex(8))) {
  system::make_private_directory(path_);
}

TemporaryDirectory::~TemporaryDirectory() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace trainledger::test
