#include <fmt/core.h>
#include <spawn.h>

#include "services/cli/client.h"
#include "services/cli/terminal.h"
#include "services/server/service.h"

namespace trainledger::cli {
namespace {

struct UiFlags : ClientFlags {
  bool opens = true;

  void add_to(CLI::App& app) {
    add_client(app);
    app.add_flag("!--no-browser", opens, "Only print the link");
  }
};

// Through a private file, since every user of the machine can read a command line, and the link holds the token.
void open_in_browser(const std::string& link) {
  const bool has_display =
      !system::environment_variable("DISPLAY").empty() || !system::environment_variable("WAYLAND_DISPLAY").empty();
  std::string browser = or_else(system::environment_variable("BROWSER"), has_display ? "xdg-open" : "");
  if (browser.empty()) return;
  std::string page = system::state_directory() / "open.html";
  system::write_private_file(page, fmt::format(R"(<!doctype html><meta http-equiv="refresh" content="0;url={}">)",
                                               replace_all(link, "\"", "%22")));
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
  const std::array<char*, 3> arguments = {browser.data(), page.data(), nullptr};
  if (::posix_spawnp(nullptr, browser.c_str(), nullptr, &attributes, arguments.data(), environ) != 0)
    tell("warning: cannot run " + browser + "; open the link yourself");
  posix_spawnattr_destroy(&attributes);
}

int ui(const UiFlags& flags) {
  const server::StopSignals signals;
  const Client client(flags);
  client.session();  // Which settles on a token.
  const std::string link = fmt::format("{}/#token={}", client.url(), system::url_encode(client.token()));
  print(link + "\n");
  flush_results();
  if (flags.opens) open_in_browser(link);
  if (!client.is_on_demand()) return kDone;
  tell("the page is served until you press Ctrl-C; jobs go on after that");
  while (!signals.wait(kSecond)) client.revive();
  return kDone;
}

}  // namespace

Command ui_command() { return make_command("ui", "Open the web page, signed in", "--no-browser", ui); }

}  // namespace trainledger::cli
