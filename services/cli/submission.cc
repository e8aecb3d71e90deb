#include "services/cli/submission.h"

#include <fmt/core.h>
#include <re2/re2.h>
#include <unistd.h>

#include <future>

#include "services/cli/progress.h"
#include "services/cli/terminal.h"
#include "services/json/utf8.h"
#include "services/model/reasons.h"

namespace trainledger::cli {
namespace {

constexpr size_t kNotesShown = 5;
constexpr size_t kMaxNameStem = 24;

// Empty if the word names no file in this folder.
std::string path_in_folder(const std::string& word) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(word, error)) return "";
  const std::string within = std::filesystem::canonical(word).lexically_relative(std::filesystem::current_path());
  return system::is_plain_relative(within) ? within : "";
}

std::string script_of(const Program& program) {
  if (program.words.empty()) throw Error(Code::kBadRequest, "give a script such as train.py, or a command after --");
  for (const std::string& word : program.words) {
    if (to_utf8(word) != word) throw Error(Code::kBadRequest, fmt::format("\"{}\" is not UTF-8 text", to_utf8(word)));
  }
  const std::string& first = program.words.front();
  if (program.is_command && !first.ends_with(".py")) return "";
  if (std::string script = path_in_folder(first); !script.empty()) return script;
  throw Error(
      Code::kBadRequest,
      std::filesystem::exists(first)
          ? first + " is not a file in this folder, which is what a job gets; run it from a folder that holds it"
          : first + ": there is no such script; to run any other command, write it after --");
}

std::string name_stem(const std::string& word) {
  static const RE2 kOther("[^a-z0-9]+"), kLead("^[^a-z]+");
  std::string stem = lower(system::Path(word).stem().native());
  RE2::GlobalReplace(&stem, kOther, "-");
  RE2::Replace(&stem, kLead, "");
  stem = stem.substr(0, kMaxNameStem);
  return or_else(stem.substr(0, stem.find_last_not_of('-') + 1), "run");
}

// Several nodes need a framework's rendezvous, and a script says by its imports which.
std::string default_runtime(const std::string& script, int64_t nodes) {
  if (nodes == 1) return "plain";
  const std::string source = system::read_file(script, code::kMaxFileBytes).value_or("");
  const auto imports = [&](const char* modules) {
    return RE2::PartialMatch(
        source, RE2(fmt::format(R"((?m)^[^#\n]*\b(?:from|import(?:.*,)?) *\b(?:{})\b)", modules), RE2::Latin1));
  };
  return imports("jax|flax")                                                              ? "jax-distributed"
         : imports("torch|lightning|pytorch_lightning|transformers|accelerate|deepspeed") ? "torch-distributed"
                                                                                          : "plain";
}

}  // namespace

void SubmissionFlags::add_submission(CLI::App& app) {
  app.add_option("--name", given.name, "Its name; default: the script's, and five random characters");
  app.add_option("--nodes", given.nodes, "How many nodes train")->check(CLI::Range(1, 1'000'000));
  app.add_option("--gpus", given.gpus, "GPUs for each node")->check(CLI::Range(0, 1024));
  app.add_option("--runtime", given.runtime, "A runtime; default: plain, or for several nodes the script's framework");
  app.add_option("--image", given.image, "On a cluster, the image; default: the runtime's");
  app.add_option("-e,--env", variables, "NAME=VALUE, or NAME for its value here; may be repeated")
      ->allow_extra_args(false);
  app.add_flag("-d,--detach", detach, "Print its name and return at once");
  app.add_flag("--dry-run", dry_run, "Print the manifest, and run nothing");
  add_client(app);
}

render::RunChanges SubmissionFlags::changes() const {
  render::RunChanges all = given;
  for (const std::string& variable : variables) {
    const size_t equals = variable.find('=');
    if (equals == 0 || (equals == std::string::npos && std::getenv(variable.c_str()) == nullptr))
      throw Error(Code::kBadRequest,
                  fmt::format("--env: \"{}\" is neither NAME=VALUE nor a variable that is set", variable));
    all.env[variable.substr(0, equals)] =
        equals == std::string::npos ? system::environment_variable(variable.c_str()) : variable.substr(equals + 1);
  }
  return all;
}

void ScriptFlags::add_script(CLI::App& app) {
  add_submission(app);
  app.add_option("--output-claim", output_claim, "On a cluster, the PersistentVolumeClaim that keeps what it writes");
}

Submission::Submission(const ScriptFlags& flags) : flags_(flags), script_(script_of(flags.program)) {
  auto snapshot = std::async(std::launch::async, code::take_snapshot, std::filesystem::current_path(), script_);
  const std::string& runtime = flags.given.runtime;
  const bool is_built_in =
      runtime.empty() || render::builtin_runtimes().contains(object_key(names::kClusterRuntime, "", runtime));
  if (!flags.dry_run || !is_built_in || !flags.server.empty() ||
      !system::environment_variable("TRAINLEDGER_SERVER").empty())
    client_.emplace(flags).session();
  snapshot_ = snapshot.get();
  // Here they are linked, so nothing is missed.
  const std::vector<std::string> notes = is_here() ? std::vector<std::string>() : snapshot_->notes;
  for (size_t i = 0; i < std::min(notes.size(), kNotesShown); ++i)
    tell("warning: " + notes[i] + ", so the job does not get it");
  if (notes.size() > kNotesShown) tell(fmt::format("warning: {} more files are left out", notes.size() - kNotesShown));
}

// Of a name, the namespace's own comes first. One that cannot be seen from here is left to the service.
Json Submission::runtime() const {
  const std::string name = or_else(flags_.given.runtime, default_runtime(script_, flags_.given.nodes.value_or(1)));
  if (name == "plain" && flags_.given.runtime.empty() && flags_.given.nodes > 1)
    tell("warning: no framework was recognised, so the nodes run apart from one another; name one with --runtime");
  render::Runtimes known = render::builtin_runtimes();
  if (client_ && name != "plain") {
    const Json listed =
        client_->get("/api/v1/runtimes" + system::query_string({{"namespace", flags_.namespace_or_default()}}));
    for (const Json& item : field(listed, "items")) known[object_key(item)] = item;
  }
  for (const std::string& key : {object_key(names::kRuntime, flags_.namespace_or_default(), name),
                                 object_key(names::kClusterRuntime, "", name)}) {
    if (known.contains(key)) return known.at(key);
  }
  return {{"metadata", {{"name", name}}}};
}

Words Submission::arguments() const {
  Words words(flags_.program.words.begin() + 1, flags_.program.words.end());
  std::ranges::transform(words, words.begin(), without_expansion);
  return words;
}

Json Submission::job(const Words& arguments) const {
  const Json chosen = runtime();
  const std::string& first = flags_.program.words.front();
  Words command = {without_expansion(script_.empty()                                 ? first
                                     : script_.ends_with(".py") && script_[0] != '-' ? script_
                                                                                     : "./" + script_)};
  if (script_.ends_with(".py")) {
    if (field(chosen, "spec", "mlPolicy").contains("torch"))
      command.insert(command.begin(), {"-m", "torch.distributed.run"});
    command.insert(command.begin(), is_here() ? local_python() : "python");
  } else if (!script_.empty() && ::access(script_.c_str(), X_OK) != 0) {
    if (!script_.ends_with(".sh"))
      throw Error(
          Code::kBadRequest,
          script_ + " is not executable, nor a .py or .sh file; write its command after --, or a manifest after -f");
    command.insert(command.begin(), "bash");
  }
  const auto named =
      std::ranges::find_if(flags_.program.words, [](const std::string& word) { return word.ends_with(".py"); });
  Json made = {
      {"apiVersion", names::kTrainerApi},
      {"kind", names::kTrainJob},
      {"metadata",
       {{"generateName", name_stem(script_.empty() && named != flags_.program.words.end() ? *named : first) + "-"},
        {"namespace", flags_.namespace_or_default()},
        {"labels", {{names::kCodeLabel, snapshot_->digest}}}}},
      {"spec", {{"trainer", {{"command", command}}}}}};
  if (!arguments.empty()) made["spec"]["trainer"]["args"] = arguments;
  if (!snapshot_->commit.empty()) made["metadata"]["annotations"][names::kCommitAnnotation] = snapshot_->commit;
  if (!flags_.output_claim.empty())
    made["metadata"]["annotations"][names::kOutputClaimAnnotation] = flags_.output_claim;
  render::RunChanges changes = flags_.changes();
  changes.runtime = name_of(chosen);
  // Else Python's output reaches a pod's log only in blocks.
  if (!is_here()) changes.env.emplace("PYTHONUNBUFFERED", "1");
  render::change_run(made, changes);
  if (kind_of(chosen) == names::kRuntime) made["spec"]["runtimeRef"]["kind"] = names::kRuntime;
  return made;
}

JobName Submission::submit(const Json& manifest, bool is_private, const server::StopSignals& signals) const {
  const std::string ns = flags_.namespace_or_default();
  upload(client(), ns, *snapshot_);
  if (signals.wait(0)) throw Error(Code::kUnavailable, "interrupted; nothing was started");
  if (!name_of(manifest).empty()) free_name(client(), JobName::named(kind_of(manifest), ns, name_of(manifest)));
  Json launch = is_here() ? launch_here(snapshot_) : Json();
  if (is_here()) launch["private"] = is_private;
  JobName name =
      JobName::of(client().apply({{"the command", dump(manifest)}}, ns, /*dry_run=*/false, launch)["items"].at(0));
  if (!flags_.detach) tell("started " + name.name);
  return name;
}

int print_manifest(const Json& manifest) {
  render::read_manifests({{"the command", dump(manifest)}}, "");
  print_value(manifest, "yaml");
  return kDone;
}

int print_names(const std::vector<JobName>& jobs) {
  for (const JobName& job : jobs) print(job.name + "\n");
  return kDone;
}

void free_name(const Client& client, const JobName& name) {
  for (const Json& earlier : client.holders_of(name)) {
    if (!is_finished(earlier) && earlier["reason"] != reasons::kStopped)
      throw Error(Code::kConflict,
                  fmt::format("{} has not finished; stop or delete it, or choose another --name", name.name));
    client.call("DELETE", JobName::of(earlier).path());
  }
}

}  // namespace trainledger::cli
