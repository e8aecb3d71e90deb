#include "services/server/listeners.h"

#include <fmt/core.h>
#include <re2/re2.h>
#include <unistd.h>

#include "api/forwarder.h"
#include "services/engine/clock.h"
#include "services/model/strings.h"

namespace trainledger::server {
namespace {

std::pair<std::string, uint16_t> read_address(const std::string& address, const char* flag_name) {
  static const RE2 kAddress(R"(\[?(.*?)\]?:(\d+))");
  std::string host;
  uint16_t port = 0;
  if (!RE2::FullMatch(address, kAddress, &host, &port))
    throw Error(Code::kBadRequest, fmt::format("{}: must be HOST:PORT, such as 127.0.0.1:8080", flag_name));
  return {host, port};
}

std::string bracketed(const std::string& host) { return contains(host, ":") ? "[" + host + "]" : host; }

bool is_bare_address(const std::string& value) {
  static const RE2 kAddress(R"(\d+\.\d+\.\d+\.\d+|[\da-fA-F]*:[\da-fA-F]*:[\da-fA-F:.]*)");
  return RE2::FullMatch(value, kAddress);
}

// Empty if it is not the URL of a server.
std::string host_in(const std::string& url) {
  static const RE2 kUrl(R"(https?://(?:([\w.-]+)|\[([\da-fA-F:.]+)\])(?::\d+)?/?)");
  std::string name, address;
  return RE2::FullMatch(url, kUrl, &name, &address) ? name + address : "";
}

std::string machine_name() {
  static const RE2 kName(R"([\w.-]+)");
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return RE2::FullMatch(name.data(), kName) ? name.data() : "";
}

}  // namespace

Listeners::Listeners(const ListenerOptions& flags, const system::Path& data_directory) {
  const auto [host, port] = read_address(flags.listen, "--listen");
  const std::string hook_host = host_in(flags.tls_url);
  if (!flags.tls_listen.empty() && (hook_host.empty() || !flags.tls_url.starts_with("https:")))
    throw Error(Code::kBadRequest, "--tls-url: must be https://HOST or https://HOST:PORT");
  const std::string advertised_host = is_bare_address(flags.advertise) ? flags.advertise : host_in(flags.advertise);
  if (!flags.advertise.empty() && advertised_host.empty())
    throw Error(Code::kBadRequest, "--advertise: must be an IP address, or a URL such as https://10.0.0.7:8080");

  const bool everywhere = host.empty() || host == "0.0.0.0" || host == "::";
  const bool loopback = system::is_loopback_host(bracketed(host));
  const bool with_tls = !flags.plain_http && (!loopback || !flags.tls_cert.empty());
  if (!flags.tls_cert.empty()) {
    certificates_.emplace(system::TlsIdentity{flags.tls_cert, flags.tls_key, flags.tls_ca});
  } else if (with_tls || !flags.tls_listen.empty()) {
    std::set<std::string> hosts = {"localhost", "127.0.0.1", "::1", machine_name(), hook_host, advertised_host};
    if (!everywhere && is_bare_address(host)) hosts.insert(host);
    hosts.erase("");
    certificates_.emplace(data_directory / "tls", std::move(hosts));
  }
  listen(host, port, with_tls, data_directory / "last-port");
  if (!flags.tls_listen.empty()) {
    const auto [hook_address, hook_port] = read_address(flags.tls_listen, "--tls-listen");
    hook_server_.emplace(hook_address, hook_port, identity());
  }

  // What stays on loopback needs no TLS.
  const auto scheme_for = [&](const std::string& peer) {
    return with_tls && !system::is_loopback_host(bracketed(peer)) ? "https" : "http";
  };
  const auto url_of = [&](const std::string& peer) {
    return fmt::format("{}://{}:{}", scheme_for(peer), bracketed(peer), server_->port());
  };
  url_ = url_of(everywhere ? "127.0.0.1" : host);
  if (url_.starts_with("https:"))
    authority_file_ = std::filesystem::absolute(text_or(flags.tls_ca, (data_directory / "tls" / "ca.crt").string()));

  std::string advertised = flags.advertise.empty()            ? url_
                           : is_bare_address(flags.advertise) ? url_of(flags.advertise)
                                                              : flags.advertise;
  if (advertised.starts_with("http://")) advertised.replace(0, 4, scheme_for(host_in(advertised)));
  // A certificate that was given names the service, and hardly each replica.
  replica_address_ =
      with_tls ? api::replica_address(advertised, flags.tls_cert.empty() ? "" : hook_host, identity()().authority)
               : advertised;
}

std::function<system::TlsIdentity()> Listeners::identity() {
  return [this] { return certificates_->current(engine::wall_time()); };
}

void Listeners::listen(const std::string& host, uint16_t port, bool with_tls, const system::Path& last_port_file) {
  // Pods that outlived the last service still report to its port.
  const auto last_port =
      static_cast<uint16_t>(parse_integer(system::read_file(last_port_file).value_or("")).value_or(0));
  try {
    server_.emplace(host, port != 0 ? port : last_port, with_tls ? identity() : nullptr);
  } catch (const Error&) {
    if (port != 0) throw;
    server_.emplace(host, 0, with_tls ? identity() : nullptr);
  }
  if (server_->port() != last_port) system::write_private_file(last_port_file, std::to_string(server_->port()));
}

void Listeners::start(api::Handler& handler) {
  server_->start(handler);
  if (hook_server_) hook_server_->start(handler);
}

void Listeners::stop() {
  server_->stop();
  if (hook_server_) hook_server_->stop();
}

}  // namespace trainledger::server
