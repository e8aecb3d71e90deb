#include "services/local/directory.h"

#include <fmt/core.h>

#include <re2/re2.h>
#include "services/json/objects.h"
#include "services/model/error.h"
#include "services/model/strings.h"
#include "services/system/crypto.h"
#include "services/system/http_client.h"

namespace trainledger::local {

Directory::Directory(Path root) : root_(std::move(root)), key_(system::kept_secret(root_ / "key")) {}

std::string Directory::safe(const std::string& name) {
  return (name.empty() || name.starts_with('.') ? "_" : "") + system::url_encode(name);
}

void Directory::remove_output(const std::string& pod_uid) const {
  std::filesystem::remove_all(pod(pod_uid) / "output");
}

void Directory::remove_job(const std::string& job_uid, int64_t attempts,
                           const std::vector<std::string>& pod_uids) const {
  std::error_code ignored;  // A job may leave files that we may not remove.
  for (const auto& uid : pod_uids) std::filesystem::remove_all(pod(uid), ignored);
  std::filesystem::remove_all(work(job_uid), ignored);
  std::filesystem::remove(root_ / "launchers" / safe(job_uid), ignored);
  for (int64_t attempt = 1; attempt <= attempts; ++attempt) std::filesystem::remove(ports(job_uid, attempt), ignored);
}

std::optional<StringMap> Directory::secret(const std::string& ns, const std::string& name) const {
  const auto stored = system::read_file(root_ / "secrets" / safe(ns) / safe(name));
  if (!stored) return std::nullopt;
  return decoded_values(parse_json(*stored, "the file of Secret " + name));
}

void Directory::save_secret(const std::string& ns, const std::string& name, const StringMap& values) const {
  Json stored = {{"kind", names::kSecret}};
  for (const auto& [key, value] : values) stored["data"][key] = system::base64_encode(value);
  system::write_private_file(root_ / "secrets" / safe(ns) / safe(name), dump(stored));
}

void Directory::remove_secret(const std::string& ns, const std::string& name) const {
  std::filesystem::remove(root_ / "secrets" / safe(ns) / safe(name));
}

Json Directory::launcher(const std::string& uid) const {
  const auto stored = system::read_file(root_ / "launchers" / safe(uid));
  return stored ? parse_json(*stored, "the file of a job's environment") : Json();
}

void Directory::save_launcher(const std::string& uid, const Json& context) const {
  system::write_private_file(root_ / "launchers" / safe(uid), dump(context));
}

std::string Directory::pod_token(const std::string& ns, const std::string& name, const std::string& uid) const {
  const std::string claim = fmt::format("{}.{}.{}", ns, name, uid);
  return claim + "." + system::hmac_hex(key_, claim);
}

std::optional<Directory::TokenOwner> Directory::owner_of(const std::string& token) const {
  const auto parts = split(token, '.');
  if (parts.size() != 4) return std::nullopt;
  TokenOwner owner{std::string(parts[0]), std::string(parts[1]), std::string(parts[2])};
  return system::same_secret(token, pod_token(owner.ns, owner.name, owner.uid)) ? std::optional(owner) : std::nullopt;
}

std::vector<Path> output_files(const Path& root) {
  std::vector<Path> files;
  std::error_code missing;
  for (const auto& pod : std::filesystem::directory_iterator(root / "pods", missing)) {
    for (const auto& file : std::filesystem::recursive_directory_iterator(pod.path() / "output", missing)) {
      if (Path relative = file.path().lexically_relative(root); is_output_file(relative))
        files.push_back(std::move(relative));
    }
  }
  return files;
}

bool is_output_file(const Path& relative) {
  static const RE2 kForm(R"(pods/[^./][^/]*/output/[^./][^/]*/\d+(\.times)?)");
  return RE2::FullMatch(relative.native(), kForm);
}

StringMap decoded_values(const Json& object) {
  const bool secret = kind_of(object) == names::kSecret;
  const std::string encoded_part = secret ? "data" : "binaryData";
  StringMap values = string_map(field(object, secret ? "stringData" : "data"));
  for (const auto& [key, encoded] : string_map(field(object, encoded_part))) {
    auto bytes = system::base64_decode(encoded);
    if (!bytes)
      throw Error(FieldErrors{{encoded_part + "." + key, fmt::format("must be base64; put plain text under {}",
                                                                     secret ? "stringData" : "data")}});
    values.emplace(key, std::move(*bytes));
  }
  return values;
}

}  // namespace trainledger::local
