#include <unistd.h>
#include <array>
#include "services/cli/command.h"
#include "services/cli/terminal.h"
#include "services/engine/clock.h"
#include "services/local/event_files.h"
#include "services/output/collected.h"
#include "services/server/service.h"
#include "services/system/grpc.h"
#include "services/system/http_client.h"

// The commands that run beside a pod's trainer, and print its metrics until they are told to end.
namespace trainledger::cli {
namespace {

constexpr Millis kScrapeInterval = 200;
constexpr Millis kReceiveInterval = 100;

struct TensorBoardFlags {
  std::vector<std::string> directories;

  void add_to(CLI::App& app) {
    app.add_option("directory", directories, "Where the files are written; it need not exist yet")->required();
  }
};

struct CollectFlags {
  std::vector<std::string> metrics;
  std::string events;
  std::string scrape;
  int katib_port = 0;

  void add_to(CLI::App& app) {
    app.add_option("--metric", metrics, "A metric that the study wants")->allow_extra_args(false);
    CLI::Option_group* source = app.add_option_group("Source");
    source->add_option("--events", events, "A directory of TensorBoard's event files");
    source->add_option("--scrape", scrape, "The address of a page in Prometheus's format");
    source->add_option("--katib-port", katib_port, "Take reports for Katib's database on this port of loopback")
        ->check(CLI::Range(1, UINT16_MAX));
    source->require_option(1);
  }
};

void print_now(const std::string& lines) {
  print(lines);
  flush_results();
}

int print_scalars(const std::vector<std::string>& directories, const std::vector<std::string>& names) {
  const server::StopSignals signals;
  std::array<char, 256> host{};
  ::gethostname(host.data(), host.size() - 1);
  // Every writer puts its host in the file's name, which tells this pod's files from others on a shared volume.
  const auto is_ours = [mark = "." + std::string(host.data()) + "."](const std::filesystem::path& file) {
    return contains(file.filename().string() + ".", mark);
  };
  local::EventFiles files({directories.begin(), directories.end()}, engine::wall_time(), is_ours);
  files.prefer_names(names);
  for (bool last = false;; last = signals.wait(kSecond)) {
    print_now(files.read(last));
    if (last) return kDone;
  }
}

int print_scraped(const CollectFlags& flags) {
  const server::StopSignals signals;
  const size_t path = std::min(flags.scrape.find('/', flags.scrape.find("//") + 2), flags.scrape.size());
  const system::HttpClient client({.url = flags.scrape.substr(0, path), .idle_timeout = 5 * kSecond});
  output::ScrapedMetrics metrics(flags.metrics);
  do {
    try {
      if (const auto page = client.send({.target = flags.scrape.substr(path)}); page.ok())
        print_now(metrics.read(page.body));
    } catch (const Error&) {
      continue;  // The trainer does not listen yet, or no longer.
    }
  } while (!signals.wait(kScrapeInterval));
  return kDone;
}

int print_pushed(int port) {
  const server::StopSignals signals;
  system::GrpcReceiver receiver(port, "/api.v1.beta1.DBManager/ReportObservationLog",
                                [](std::string_view request) { print_now(output::katib_report_lines(request)); });
  while (!signals.wait(0)) receiver.serve(kReceiveInterval);
  return kDone;
}

int follow_event_files(const TensorBoardFlags& flags) { return print_scalars(flags.directories, {}); }

int collect(const CollectFlags& flags) {
  if (flags.katib_port != 0) return print_pushed(flags.katib_port);
  return flags.events.empty() ? print_scraped(flags) : print_scalars({flags.events}, flags.metrics);
}

}  // namespace

Command tensorboard_command() {
  return make_command("tensorboard",
                      "As a sidecar, print the scalars that this pod writes to TensorBoard's event files", "/logs",
                      follow_event_files);
}

Command collect_command() {
  return make_command("collect", "As a trial's sidecar, print the metrics of one of Katib's collectors",
                      "--events /logs --metric loss", collect);
}

}  // namespace trainledger::cli
