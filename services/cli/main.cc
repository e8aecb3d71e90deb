#include <fmt/core.h>
#include <malloc.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>

#include "services/cli/commands.h"
#include "services/cli/completion.h"
#include "services/cli/terminal.h"
#include "services/local/supervisor.h"
#include "services/model/error.h"
#include "services/model/strings.h"

namespace trainledger::cli {
namespace {

using Command = int (*)(const Flags&);

// CLI11 keeps an option's choices only as the text "{a,b}" of its help.
std::vector<std::string> choices_of(const CLI::Option& option) {
  const std::string type = option.get_type_name();
  const size_t open = type.find('{');
  if (open == std::string::npos) return {};
  const auto choices = split(std::string_view(type).substr(open + 1, type.find('}') - open - 1), ',');
  return {choices.begin(), choices.end()};
}

std::vector<CommandHelp> commands_of(const CLI::App& app) {
  std::vector<CommandHelp> commands;
  for (const CLI::App* command : app.get_subcommands({})) {
    CommandHelp& help = commands.emplace_back(CommandHelp{command->get_name()});
    for (const CLI::Option* option : command->get_options()) {
      FlagHelp flag{.takes_value = option->get_items_expected_max() > 0, .choices = choices_of(*option)};
      for (const auto& name : option->get_snames()) flag.names.push_back("-" + name);
      for (const auto& name : option->get_lnames()) flag.names.push_back("--" + name);
      flag.names.empty() ? void(help.words = flag.choices) : help.flags.push_back(flag);
    }
  }
  return commands;
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "trainledger " TRAINLEDGER_VERSION);
    app_.require_subcommand(1);
    app_.footer(R"(Examples:
  trainledger run -f job.yaml                    Run a job or study on this machine
  trainledger serve --kubeconfig ~/.kube/config  Record a cluster's jobs, and change nothing
  trainledger describe train                     Why is this job stuck?
  trainledger COMMAND --help                     A command's flags, and an example

Exit status: 0 done, 1 the job or the operation failed, 2 bad input or usage.)");
    add_service_commands();
    add_job_commands();
    add_reading_commands();
    add_history_commands();
    add_offline_commands();
    command("completion", "Print a script that completes commands and flags in a shell", "bash > trainledger.bash",
            nullptr)
        .add_option("shell", flags_.input, "The shell")
        ->required()
        ->check(CLI::IsMember({"bash", "zsh", "fish"}));
  }

  int execute(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? kDone : kBadInput;
    }
    if (!app_.got_subcommand("completion")) return chosen_(flags_);
    print(completion_script(flags_.input, commands_of(app_)));
    return kDone;
  }

 private:
  CLI::App& command(const char* name, const char* summary, const char* example, Command function) {
    CLI::App& added = *app_.add_subcommand(name, summary);
    added.footer(fmt::format("Example:\n  trainledger {} {}", name, example));
    added.callback([this, function] { chosen_ = function; });
    return added;
  }

  CLI::App& client_command(const char* name, const char* summary, const char* example, Command function) {
    CLI::App& added = command(name, summary, example, function);
    added.add_option("--server", flags_.server,
                     "The service's URL; default $TRAINLEDGER_SERVER, else http://127.0.0.1:8080");
    added.add_option("--token", flags_.token,
                     "A bearer token; default $TRAINLEDGER_TOKEN, else a local service's or the kubeconfig's");
    added.add_option("--certificate-authority", flags_.certificate_authority,
                     "Trust this PEM file, and nothing else, for an https server");
    with_kubeconfig(added);
    with_namespace(added);
    return added;
  }

  void with_namespace(CLI::App& app) {
    app.add_option("-n,--namespace", flags_.ns, "The namespace; default \"default\"");
  }
  CLI::Option* with_files(CLI::App& app) {
    return app.add_option("-f,--filename", flags_.files, "YAML or JSON files, directories of them, or - for stdin");
  }
  CLI::Option* with_names(CLI::App& app) {
    return app.add_option("name", flags_.words, "NAME..., KIND NAME... or KIND/NAME");
  }
  void with_output(CLI::App& app) {
    app.add_option("-o,--output", flags_.output, "Output format")->check(CLI::IsMember({"json", "yaml"}));
  }
  void with_table_output(CLI::App& app) {
    app.add_option("-o,--output", flags_.output, "Output format; default: a table")
        ->check(CLI::IsMember({"json", "yaml", "csv"}));
    app.add_option("--limit", flags_.limit, "At most this many rows")->check(CLI::PositiveNumber);
  }
  void with_selector(CLI::App& app) {
    app.add_option("-l,--selector", flags_.selector, "Jobs whose labels match, such as team=vision");
    app.add_flag("-A,--all-namespaces", flags_.all_namespaces, "In every namespace");
  }
  CLI::Option* with_kubeconfig(CLI::App& app) {
    app.add_option("--context", flags_.context, "A context of the kubeconfig; default: its current one");
    return app.add_option("--kubeconfig", flags_.kubeconfig, "A kubeconfig file");
  }
  void with_cluster(CLI::App& app) {
    CLI::Option* kubeconfig = with_kubeconfig(app);
    app.add_flag("--in-cluster", flags_.in_cluster, "Use the pod's service account")->excludes(kubeconfig);
    app.add_option("-n,--namespace", flags_.namespaces, "Only these namespaces; default: all")->delimiter(',');
    app.add_option("--kube-qps", flags_.kube_qps, "The most requests a second to the API server")
        ->check(CLI::Range(0.1, 1e6))
        ->capture_default_str();
  }
  void with_managing(CLI::App& app) {
    CLI::Option* manage =
        app.add_option("--manage", flags_.manage, "Be the cluster's controller of these kinds; default: only observe")
            ->delimiter(',')
            ->check(CLI::IsMember({"trainjobs", "pytorchjobs", "jaxjobs", "experiments", "optimizationjobs", "all"}));
    app.add_option("--gang-scheduler", flags_.gang_scheduler,
                   "Give PyTorchJobs and JAXJobs a PodGroup: volcano, or the name of a coscheduling scheduler")
        ->needs(manage);
    app.add_option("--ttl-after-finished", flags_.ttl_after_finished,
                   "Delete a finished TrainJob after this long; its history stays")
        ->needs(manage);
    app.add_option("--lease-namespace", flags_.lease_namespace,
                   "Where to hold our Lease; default: the pod's namespace, else default")
        ->needs(manage);
    CLI::Option* url = app.add_option("--tls-url", flags_.tls_url,
                                      "How pods and the API server reach the TLS listener; turns progress reports on");
    CLI::Option* listen =
        app.add_option("--tls-listen", flags_.tls_listen, "HOST:PORT for admission hooks and progress reports")
            ->needs(url);
    url->needs(listen);
    CLI::Option* key = app.add_option("--tls-key", flags_.tls_key, "The key of --tls-cert");
    CLI::Option* authority = app.add_option("--tls-ca", flags_.tls_ca, "The authority that signed --tls-cert");
    CLI::Option* certificate =
        app.add_option("--tls-cert", flags_.tls_cert, "A certificate in PEM; default: one that we make and renew")
            ->needs(key, authority);
    key->needs(certificate);
    authority->needs(certificate);
    app.add_option("--webhook-configuration", flags_.webhook_configuration,
                   "Keep the caBundle and secret path of the webhook configurations of this name current")
        ->needs(listen, manage);
  }
  void with_store(CLI::App& app) {
    app.add_option("--store", flags_.store,
                   "A SQLite file or a postgresql:// URL; default $XDG_STATE_HOME/trainledger/ledger.db");
  }
  void with_history(CLI::App& app) {
    app.add_option("--uid", flags_.uid, "An earlier job of the same name");
    app.add_option("--at", flags_.at, "As it was at this position or time");
  }
  void with_data_directory(CLI::App& app) {
    app.add_option(
        "--data-dir", flags_.data_directory,
        "For pods' files, Secrets and certificates; default: beside a SQLite store, else under $XDG_STATE_HOME");
  }

  void with_running(CLI::App& app) {
    with_data_directory(app);
    app.add_option("--cpus", flags_.cpus, "The CPUs that local jobs share; default: all")
        ->check(CLI::Range(0.001, 1e6));
    app.add_option("--stall-after", flags_.stall_after,
                   "A job whose progress stops for this long is stalled; 0 is never")
        ->capture_default_str();
    app.add_option("--failure-patterns", flags_.failure_patterns,
                   "A YAML file of further output patterns that class a failure");
  }

  void add_service_commands() {
    CLI::App& serving = command("serve", "Run the service", "--store ledger.db --listen 127.0.0.1:8080", serve);
    with_store(serving);
    serving.add_option("--listen", flags_.listen, "HOST:PORT, with TLS unless on loopback; port 0 picks a free one")
        ->capture_default_str();
    serving.add_flag("--plain-http", flags_.plain_http, "No TLS on --listen, for a mesh or proxy that adds its own");
    serving.add_option("--advertise", flags_.advertise,
                       "The URL or IP address at which other replicas reach this one; default: that of --listen");
    serving.add_option("--retain-for", flags_.retain_for,
                       "Prune deleted jobs and studies this long after their last event; default: never");
    serving.add_option("--retain-size", flags_.retain_size,
                       "Prune the oldest deleted ones while the store uses more than this, such as 20Gi");
    with_running(serving);
    serving.add_option("--startup-deadline", flags_.startup_deadline,
                       "Fail a job whose pods have not all started after this long");
    serving
        .add_option("--metric-label", flags_.metric_labels,
                    "Job labels, such as team, that become labels of the metrics")
        ->delimiter(',');
    with_cluster(serving);
    serving.add_flag("--follow-output", flags_.follow_output, "On a cluster, take curves from the first rank's output");
    serving
        .add_option("--access-cache", flags_.access_cache, "How long Kubernetes's decisions on access are remembered")
        ->capture_default_str();
    with_managing(serving);

    CLI::App& checking =
        command("preflight", "Say what taking over a cluster would change, and what blocks it; only reads",
                "--kubeconfig ~/.kube/config", preflight);
    with_cluster(checking);
    with_output(checking);

    CLI::App& running =
        command("run", "Run jobs and studies on this machine, show their progress, and exit with their outcome",
                "-f job.yaml", run);
    with_files(running)->required();
    running.add_option(
        "--store", flags_.store,
        "A SQLite file or a postgresql:// URL; default: a new one under $XDG_STATE_HOME/trainledger/runs");
    with_namespace(running);
    with_running(running);
  }

  void add_job_commands() {
    CLI::App& applying = client_command("apply", "Create or update jobs, studies, runtimes, ConfigMaps and Secrets",
                                        "-f job.yaml", apply);
    with_files(applying)->required();
    applying.add_flag("--dry-run", flags_.dry_run, "Only check");
    with_output(applying);

    CLI::App& waiting = client_command("wait", "Wait for jobs or studies; exit 1 if one fails or the time runs out",
                                       "train --for Running --timeout 5m", wait);
    waiting.add_option("--for", flags_.wait_for, "The phase")
        ->type_name("{Pending,Running,Suspended,Succeeded,Failed,Finished}")
        ->capture_default_str();
    waiting.add_option("--timeout", flags_.timeout, "Such as 90s or 2h; default: none");
    waiting.add_flag("--progress", flags_.progress, "Show live progress");
    CLI::App& deleting = client_command(
        "delete", "Stop and delete jobs or studies, whose history stays; or delete other objects", "train", remove);
    with_files(deleting);
    deleting.add_flag("--ignore-not-found", flags_.ignore_not_found, "An object that is not there is no error");
    for (CLI::App* app :
         {&waiting, &deleting, &client_command("suspend", "Stop jobs' pods until they are resumed", "train", suspend),
          &client_command("resume", "Start suspended jobs again", "-l team=vision", resume)}) {
      with_names(*app);
      with_selector(*app);
    }
  }

  void add_reading_commands() {
    CLI::App& getting = client_command("get", "List jobs, studies, runtimes or nodes", "jobs -A --phase Pending", get);
    with_names(getting)->type_name("{jobs,studies,runtimes,nodes}");
    with_selector(getting);
    with_output(getting);
    with_history(getting);
    getting.add_option("--phase", flags_.phase, "Only jobs in this phase")
        ->type_name("{Pending,Running,Suspended,Succeeded,Failed}");
    getting.add_option("--search", flags_.search, "Only those with this text in their name");
    getting.add_flag("--deleted", flags_.deleted, "Deleted jobs too");

    CLI::App& describing = client_command(
        "describe", "Say where a job or study stands and why: failure, attempts, pods, timeline", "train", describe);
    with_names(describing);
    with_selector(describing);
    with_history(describing);

    CLI::App& logging = client_command("logs", "Print a job's output", "train --rank 0 --follow", logs);
    with_names(logging)->required();
    with_history(logging);
    logging.add_option("--pod", flags_.pod, "Only this pod");
    logging.add_option("--rank", flags_.rank, "Only this rank of the trainer: a process, as torchrun counts them");
    logging.add_option("-c,--container", flags_.container, "Only this container");
    logging.add_option("--attempt", flags_.attempt, "This attempt; default: the last");
    logging.add_option("--tail", flags_.tail, "Begin with this many last lines of each container");
    logging.add_flag("-f,--follow", flags_.follow, "Go on until the job ends");
    logging.add_flag("--erase", flags_.erase, "Erase all the saved output of a job that has ended, for good")
        ->excludes("--follow", "--pod", "--rank", "--container", "--attempt", "--tail", "--at");
  }

  void add_history_commands() {
    CLI::App& listing =
        client_command("trials", "List a study's trials, or stop one", "tune --sort objective --limit 10", trials);
    with_names(listing)->required();
    with_table_output(listing);
    listing.add_option("--uid", flags_.uid, "An earlier study of the same name");
    listing.add_option("--sort", flags_.sort,
                       "number, name, phase, objective (best first), duration, createdAt, or a parameter");
    listing.add_option("--order", flags_.order, "The direction")->check(CLI::IsMember({"asc", "desc"}));
    listing.add_option("--phase", flags_.phase, "Only trials in this phase")
        ->type_name("{Pending,Running,Succeeded,Failed,Pruned,Killed}");
    CLI::Option* importance =
        listing.add_flag("--importance", flags_.importance, "Show how much each parameter matters instead");
    listing.add_option("--stop", flags_.stop_trial, "Stop this trial; the study goes on")->excludes(importance);

    CLI::App& summing =
        client_command("usage", "Sum GPU-, CPU- and memory-hours, in every namespace unless -n is given",
                       "--since 2026-01-01 --until 2026-02-01 --by label:team", usage);
    with_table_output(summing);
    summing.add_option("--since", flags_.window_since,
                       "A time, a date (UTC), or a duration ago such as 30d; default: the beginning");
    summing.add_option("--until", flags_.window_until, "Likewise, and not included; default: now");
    summing.add_option(
        "--by", flags_.by,
        "Of namespace (the default), submitter, queue, gpuType, kind, runtime, study, job and label:KEY");
    summing.add_option("-l,--selector", flags_.selector, "Jobs whose labels match, such as team=vision");
    summing.add_flag("-A,--all-namespaces", flags_.all_namespaces, "The default");
    summing.add_option("--resource", flags_.resource, "Whose hours order the rows, and are split")
        ->check(CLI::IsMember({"gpu", "cpu", "memory"}))
        ->capture_default_str();
  }

  void add_offline_commands() {
    CLI::App& rendering = command("render", "Check manifests, and print the objects that their jobs want",
                                  "-f runtime.yaml -f job.yaml", render);
    with_files(rendering)->required();
    with_namespace(rendering);
    with_output(rendering);

    CLI::App& converting =
        command("convert", "Print PyTorchJobs and JAXJobs as TrainJobs, and what does not carry over",
                "-f pytorchjob.yaml > trainjob.yaml", convert);
    with_files(converting)->required();
    with_namespace(converting);
    with_output(converting);

    CLI::App& exporting = command("export", "Print the log as JSON Lines, with nothing masked",
                                  "--store ledger.db > log.jsonl", export_log);
    with_store(exporting);
    exporting.add_option("--stream", flags_.stream, "Only the events of the job with this UID");

    CLI::App& importing = command("import", "Make a new store from an export", "log.jsonl --store new.db", import_log);
    importing.add_option("file,-f,--filename", flags_.input, "An export; default: stdin");
    with_store(importing);

    CLI::App& saving = command("backup", "Copy a store, also one that is in use, and its local output into a new file",
                               "monday.db --store ledger.db", backup);
    saving.add_option("file", flags_.input, "The file to make")->required();
    with_store(saving);
    with_data_directory(saving);

    CLI::App& restoring = command("restore", "Make a new store from a backup", "monday.db --store new.db", restore);
    restoring.add_option("file", flags_.input, "The backup")->required();
    with_store(restoring);
    with_data_directory(restoring);

    with_store(command("verify", "Check a store's integrity, and its state against a fresh replay", "--store ledger.db",
                       verify));

    CLI::App& replaying = command("replay", "Fold an export, or a kubectl watch, and print the jobs",
                                  "log.jsonl --until 120 -o json", replay);
    replaying.add_option("file", flags_.input, "The file, or - for stdin")->required();
    replaying.add_option("--until", flags_.until, "Stop after this position")->check(CLI::NonNegativeNumber);
    with_output(replaying);
  }

  CLI::App app_{"An event-sourced control plane for Kubeflow training", "trainledger"};
  Flags flags_;
  Command chosen_ = nullptr;
};

int main(int argc, char** argv) {
  try {
    const int status = CommandLine().execute(argc, argv);
    flush_results();
    return status;
  } catch (const Error& error) {
    tell(std::string("error: ") + error.what());
    const bool bad_input =
        error.code() == Code::kBadRequest || error.code() == Code::kInvalid || error.code() == Code::kTooLarge;
    return bad_input ? kBadInput : kFailed;
  } catch (const std::exception& error) {
    tell(std::string("error: ") + error.what());
    return kFailed;
  }
}

}  // namespace
}  // namespace trainledger::cli

int main(int argc, char** argv) {
  if (argc > 0 && std::string_view(argv[0]) == trainledger::local::kSupervisorName)
    return trainledger::local::supervise();
  ::mallopt(M_ARENA_MAX, 2);  // Else each of the many idle threads keeps freed memory to itself.
  spdlog::set_default_logger(spdlog::stderr_logger_mt("trainledger"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l: %v", spdlog::pattern_time_type::utc);
  return trainledger::cli::main(argc, argv);
}
