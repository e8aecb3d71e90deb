#include <fmt/core.h>

#include "services/local/container_setup.h"
#include "services/local/rewriter.h"
#include "services/model/error.h"

namespace trainledger::local {
namespace {

Path inside(const Path& directory, const std::string& relative) {
  const Path normal = Path(relative).lexically_normal();
  if (normal.is_absolute() || (!normal.empty() && *normal.begin() == "..")) {
    throw Error(Code::kInvalid, fmt::format("the path \"{}\" must stay inside its volume", relative));
  }
  return relative.empty() ? directory : directory / normal;
}

// Writes the files of one source: a volume itself, or one of a projected volume's sources.
void write_files(const ContainerContext& context, const Json& source, const Path& directory) {
  for (const char* type : {"configMap", "secret"}) {
    const Json& reference = field(source, type);
    if (reference.is_null()) continue;
    const std::string name = text_or(field(reference, "secretName"), text(field(reference, "name")));
    const Json& items = field(reference, "items");
    for (const auto& [key, value] : context.values_of(type[0] == 's' ? names::kSecret : names::kConfigMap, name,
                                                      flag(field(reference, "optional")))) {
      const Json& item = entry(items, key, "key");
      if (!items.empty() && item.is_null()) continue;
      const Path file = inside(directory, text_or(field(item, "path"), key));
      system::write_private_file(file, value);
      if ((integer(field(item, "mode"), integer(field(reference, "defaultMode"))) & 0100) != 0) {
        permissions(file, std::filesystem::perms::owner_all);
      }
    }
  }
  for (const Json& item : field(source, "downwardAPI", "items")) {
    system::write_private_file(inside(directory, text(field(item, "path"))), context.downward_value(item));
  }
  const Json& token = field(source, "serviceAccountToken");
  const reduce::Job& job = context.job;
  if (text(field(token, "audience")) == progress_audience(job.ns(), job.name())) {
    system::write_private_file(inside(directory, text(field(token, "path"))),
                               context.machine.directory.pod_token(job.ns(), job.name(), job.uid));
  }
}

Path prepare_volume(const ContainerContext& context, const Json& volume) {
  const Directory& root = context.machine.directory;
  const Json& host = field(volume, "hostPath");
  if (!host.is_null() && field(host, "type") != "DirectoryOrCreate") return text(field(host, "path"));
  Path directory = inside(root.pod(context.record.pod.uid) / "volumes", text(field(volume, "name")));
  if (!host.is_null()) directory = text(field(host, "path"));
  if (const Json& claim = field(volume, "persistentVolumeClaim"); !claim.is_null())
    directory = root.claim(context.job.ns(), text(field(claim, "claimName")));
  system::make_private_directory(directory);
  write_files(context, volume, directory);
  for (const Json& source : field(volume, "projected", "sources")) write_files(context, source, directory);
  return directory;
}

}  // namespace

StringMap prepare_volumes(const ContainerContext& context) {
  StringMap mounts;
  for (const Json& mount : field(context.container, "volumeMounts")) {
    const std::string& name = text(field(mount, "name"));
    const Json& volume = entry(field(context.pod_template, "spec", "volumes"), name);
    if (volume.is_null())
      throw Error(Code::kInvalid, fmt::format("it mounts the volume \"{}\", which the pod does not have", name));
    std::string mount_path = text(field(mount, "mountPath"));
    if (mount_path.ends_with('/')) mount_path.pop_back();
    if (mount_path.empty() || mount_path == "/dev/shm") continue;  // This machine has its own.
    const Path target = inside(prepare_volume(context, volume), text(field(mount, "subPath")));
    if (mount.contains("subPath") && !std::filesystem::exists(target)) system::make_private_directory(target);
    mounts[mount_path] = target;
  }
  return mounts;
}

void remove_volumes(const Directory& directory, const std::string& pod_uid) {
  std::error_code ignored;
  std::filesystem::remove_all(directory.pod(pod_uid) / "volumes", ignored);
}

}  // namespace trainledger::local
