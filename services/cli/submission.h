#pragma once

#include "services/cli/folder.h"
#include "services/render/rerun.h"
#include "services/server/service.h"

// From a program in this folder to a TrainJob.
namespace trainledger::cli {

// Those that run, rerun and sweep share.
struct SubmissionFlags : ClientFlags {
  render::RunChanges given;
  std::vector<std::string> variables;
  bool detach = false;
  bool dry_run = false;
  Program program;

  void add_submission(CLI::App& app);
  // `given`, with the variables.
  render::RunChanges changes() const;
};

struct ScriptFlags : SubmissionFlags {
  std::string output_claim;

  void add_script(CLI::App& app);
};

// A job or study of that name which has ended makes way, and keeps its history. One that has not is a Conflict.
void free_name(const Client& client, const JobName& name);

// What --dry-run and --detach print. Both return kDone.
int print_manifest(const Json& manifest);
int print_names(const std::vector<JobName>& jobs);

class Submission {
 public:
  // Takes the snapshot, and unless this is a dry run reaches the service meanwhile.
  explicit Submission(const ScriptFlags& flags);

  // Whether jobs would run on this machine. A dry run that names no server is taken to mean that.
  bool is_here() const { return client_ ? client_->is_here() : true; }
  const Client& client() const { return client_.value(); }

  // The TrainJob that runs the program with these arguments, in which $(NAME) is expanded.
  Json job(const Words& arguments) const;
  // The program's own, as they must be written there.
  Words arguments() const;

  // Stores the snapshot, applies the job or study, and returns its name. `is_private` keeps it from writing to the
  // folder.
  JobName submit(const Json& manifest, bool is_private, const server::StopSignals& signals) const;

 private:
  Json runtime() const;

  const ScriptFlags& flags_;
  std::string script_;  // Within the folder; empty if the program is a command from elsewhere.
  std::optional<Client> client_;
  std::optional<code::Snapshot> snapshot_;
};

}  // namespace trainledger::cli
