#include "services/kubernetes/credentials.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <re2/re2.h>

#include "services/engine/clock.h"
#include "services/json/objects.h"
#include "services/model/strings.h"
#include "services/render/yaml.h"
#include "services/system/command.h"
#include "services/system/crypto.h"

namespace trainledger::kubernetes {
namespace {

// The kubelet replaces a token well before it expires.
constexpr Millis kFileLifetime = kMinute;
constexpr Millis kPluginMargin = 10 * kSecond;

std::string either_case(const std::string& name) {
  return text_or(system::environment_variable(name.c_str()), system::environment_variable(lower(name).c_str()));
}

bool is_in_network(const std::string& host, std::string_view network) {
  const auto parts = split(network, '/');
  const int64_t bits = parts.size() == 2 ? parse_integer(parts[1]).value_or(-1) : -1;
  const bool is_six = host.starts_with('[');
  const int family = is_six ? AF_INET6 : AF_INET;
  std::array<unsigned char, 16> address{}, base{};
  if (bits < 0 || bits > (is_six ? 128 : 32) ||
      ::inet_pton(family, (is_six ? host.substr(1, host.size() - 2) : host).c_str(), address.data()) != 1 ||
      ::inet_pton(family, std::string(parts[0]).c_str(), base.data()) != 1)
    return false;
  for (int64_t bit = 0; bit < bits; ++bit) {
    if (((address.at(bit / 8) ^ base.at(bit / 8)) & (0x80U >> (bit % 8))) != 0) return false;
  }
  return true;
}

std::string inline_or_file(const Json& section, const std::string& key) {
  if (const std::string& encoded = text(field(section, key + "-data")); !encoded.empty()) {
    if (auto decoded = system::base64_decode(encoded)) return *decoded;
    throw Error(Code::kBadRequest, fmt::format("the kubeconfig's {}-data is not base64", key));
  }
  const std::string& file = text(field(section, key));
  return file.empty() ? "" : system::read_user_file(file, render::kMaxManifestBytes);
}

// A relative path starts from the file that it stands in.
void make_paths_absolute(Json& section, const system::Path& directory) {
  for (const char* key : {"certificate-authority", "client-certificate", "client-key", "tokenFile"}) {
    if (const std::string& path = text(field(section, key)); !path.empty()) section[key] = (directory / path).string();
  }
  if (const std::string& program = text(field(section, "exec", "command")); contains(program, "/"))
    section["exec"]["command"] = (directory / program).string();
}

// As in kubectl: the first file that sets a name wins, and of several files some may be missing.
Json merged_kubeconfig(const std::string& files) {
  std::vector<std::string> present;
  std::error_code unreadable;
  for (const auto file : split(files, ':')) {
    if (!file.empty() && std::filesystem::exists(file, unreadable)) present.emplace_back(file);
  }
  if (present.empty() || std::filesystem::exists(files, unreadable)) present = {files};
  Json merged = Json::object();
  for (const std::string& file : present) {
    const auto documents = render::read_yaml(system::read_user_file(file, render::kMaxManifestBytes), file);
    if (documents.empty()) continue;
    const Json& config = documents.front().value;
    merged["current-context"] = text_or(field(merged, "current-context"), text(field(config, "current-context")));
    for (const std::string kind : {"cluster", "user", "context"}) {
      for (Json named : field(config, kind + "s")) {
        if (field(named, kind).is_object())
          make_paths_absolute(named[kind], std::filesystem::absolute(file).parent_path());
        merged[kind + "s"].push_back(std::move(named));
      }
    }
  }
  return merged;
}

std::string service_account_directory() {
  return text_or(system::environment_variable("TRAINLEDGER_SERVICE_ACCOUNT_DIR"),
                 "/var/run/secrets/kubernetes.io/serviceaccount");
}

}  // namespace

std::string own_namespace() {
  return text_or(trim(system::read_file(service_account_directory() + "/namespace").value_or("")), "default");
}

std::string proxy_from_environment(const std::string& url) {
  static const RE2 kHost(R"(://(\[.*\]|[^:/]*)(:\d+)?)");
  std::string host, port;
  RE2::PartialMatch(lower(url), kHost, &host, &port);
  if (system::is_loopback_host(host)) return "";
  const std::string exemptions = lower(either_case("NO_PROXY"));
  for (std::string_view exempt : split(exemptions, ',')) {
    exempt = trim(exempt);
    if (exempt == "*" || host == fmt::format("[{}]", exempt) || is_in_network(host, exempt)) return "";
    exempt.remove_prefix(std::min(exempt.find_first_not_of("*."), exempt.size()));
    for (const std::string& name : {"." + host, "." + host + port}) {
      if (!exempt.empty() && name.ends_with("." + std::string(exempt))) return "";
    }
  }
  return either_case(url.starts_with("https:") ? "HTTPS_PROXY" : "HTTP_PROXY");
}

std::unique_ptr<Credentials> Credentials::from_kubeconfig(const std::string& path, const std::string& context) {
  const std::string file = text_or(path, text_or(system::environment_variable("KUBECONFIG"),
                                                 system::environment_variable("HOME") + "/.kube/config"));
  const Json config = merged_kubeconfig(file);
  const auto section = [&](const std::string& kind, const std::string& name) {
    const Json& found = entry(field(config, kind + "s"), name);
    if (found.is_null())
      throw Error(Code::kBadRequest, fmt::format("{}: there is no {} named \"{}\"", file, kind, name));
    return field(found, kind);
  };
  const Json chosen = section("context", text_or(context, text(field(config, "current-context"))));
  const Json user = text(field(chosen, "user")).empty() ? Json() : section("user", text(field(chosen, "user")));
  for (const char* unsupported : {"auth-provider", "username", "as"}) {
    if (user.contains(unsupported)) {
      throw Error(Code::kBadRequest,
                  fmt::format("{}: \"{}\" is not supported; use a token, a client certificate or an exec plugin", file,
                              unsupported));
    }
  }
  auto credentials = std::make_unique<Credentials>(section("cluster", text(field(chosen, "cluster"))), user);
  credentials->context_namespace = text(field(chosen, "namespace"));
  return credentials;
}

std::unique_ptr<Credentials> Credentials::in_cluster() {
  const std::string host = system::environment_variable("KUBERNETES_SERVICE_HOST");
  if (host.empty())
    throw Error(Code::kBadRequest, "--in-cluster: KUBERNETES_SERVICE_HOST is not set; outside a pod use --kubeconfig");
  const std::string server = fmt::format("https://{}:{}", contains(host, ":") ? "[" + host + "]" : host,
                                         text_or(system::environment_variable("KUBERNETES_SERVICE_PORT"), "443"));
  const std::string directory = service_account_directory();
  return std::make_unique<Credentials>(Json{{"server", server}, {"certificate-authority", directory + "/ca.crt"}},
                                       Json{{"tokenFile", directory + "/token"}});
}

Credentials::Current Credentials::current() {
  const std::lock_guard lock(mutex_);
  if (engine::wall_time() < expires_at_) return current_;
  const std::string& server = text(field(cluster_, "server"));
  Current fresh{.http = {.url = server,
                         .ca = inline_or_file(cluster_, "certificate-authority"),
                         .certificate = inline_or_file(user_, "client-certificate"),
                         .key = inline_or_file(user_, "client-key"),
                         .insecure = flag(field(cluster_, "insecure-skip-tls-verify")),
                         .server_name = text(field(cluster_, "tls-server-name")),
                         .proxy = text_or(field(cluster_, "proxy-url"), proxy_from_environment(server))},
                .token = text_or(trim(inline_or_file(user_, "tokenFile")), text(field(user_, "token")))};
  Millis expires_at = engine::wall_time() + kFileLifetime;
  if (user_.contains("exec")) run_plugin(fresh, expires_at);
  expires_at_ = expires_at;
  return current_ = std::move(fresh);
}

void Credentials::run_plugin(Current& current, Millis& expires_at) const {
  const Json& plugin = field(user_, "exec");
  const std::string& program = text(field(plugin, "command"));
  std::vector<std::string> command = {program};
  for (const Json& argument : field(plugin, "args")) command.push_back(text(argument));

  Json request = {
      {"apiVersion", field(plugin, "apiVersion")}, {"kind", "ExecCredential"}, {"spec", {{"interactive", false}}}};
  if (flag(field(plugin, "provideClusterInfo"))) {
    request["spec"]["cluster"] = pick(cluster_, {"server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url"});
    request["spec"]["cluster"]["certificate-authority-data"] = system::base64_encode(current.http.ca);
  }
  StringMap environment = {{"KUBERNETES_EXEC_INFO", dump(request)}};
  for (const Json& variable : field(plugin, "env"))
    environment[text(field(variable, "name"))] = text(field(variable, "value"));

  const Json status =
      field(parse_json(system::output_of(command, environment, kMinute), "the output of " + program), "status");
  current.token = text(field(status, "token"));
  current.http.certificate = text_or(field(status, "clientCertificateData"), current.http.certificate);
  current.http.key = text_or(field(status, "clientKeyData"), current.http.key);
  if (current.token.empty() && current.http.certificate.empty())
    throw Error(Code::kUnavailable, program + " gave neither a token nor a certificate");
  const Millis expiry = time_of(field(status, "expirationTimestamp"));
  expires_at = expiry == 0 ? INT64_MAX : std::max(expiry - kPluginMargin, engine::wall_time() + kSecond);
}

void Credentials::expire() {
  const std::lock_guard lock(mutex_);
  expires_at_ = 0;
}

}  // namespace trainledger::kubernetes
