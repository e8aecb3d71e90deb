#include <fmt/core.h>

#include "services/json/quantity.h"
#include "services/model/strings.h"
#include "services/render/frameworks.h"
#include "services/render/merge.h"

// Each node runs a Flux broker, which an init container brings. The first one runs the command across all of them.
namespace trainledger::render {
namespace {

constexpr const char* kInstaller = "flux-installer";
constexpr const char* kViewImage = "ghcr.io/converged-computing/flux-view-ubuntu:tag-jammy";
constexpr const char* kSettings = "/etc/flux-config";

// The view's files are links into /opt/software, which both containers therefore need at that path.
constexpr const char* kInstall = R"(set -eu
mkdir -p /mnt/flux/view
cp -R /opt/view/. /mnt/flux/view
cp -R /opt/software/. /mnt/flux-software
)";

constexpr const char* kStart = R"sh(set -eu
root=${FLUX_ROOT:-/mnt/flux}
export PATH="$PATH:$root/view/bin"
for packages in "$root"/view/lib/python3*/site-packages; do export PYTHONPATH="${PYTHONPATH:+$PYTHONPATH:}$packages"; done
own=$(mktemp -d "$root/broker.XXXXXX")
(umask 077 && cat "$FLUX_CURVE_FILE" >"$own/curve.cert")
flux R encode --hosts="$FLUX_HOSTS" $FLUX_RESOURCES >"$own/R"
cat >"$own/broker.toml" <<END
resource = { path = "$own/R", noverify = true }
sched-fluxion-qmanager = { queue-policy = "$FLUX_QUEUE_POLICY" }
[bootstrap]
curve_cert = "$own/curve.cert"
default_port = 8050
default_bind = "tcp://$FLUX_NETWORK_DEVICE:%p"
default_connect = "tcp://%h.$FLUX_DOMAIN:%p"
hosts = [{ host = "$FLUX_HOSTS" }]
END
mkdir -p "$root/config/run/flux"
echo "export PATH='$PATH' PYTHONPATH='$PYTHONPATH' fluxsocket=local://$root/config/run/flux/local" >"$root/flux-view.sh"
start="flux broker --config-path=$own -Srundir=$root/config/run/flux -Stbon.fanout=256"
# Without a command the brokers wait for work that is submitted by hand.
[ $# -gt 0 ] || exec $start sleep infinity
# A command may be given as one string.
[ $# -gt 1 ] || set -- $1
exec $start flux run $FLUX_TASKS "$@"
)sh";

std::string setting(Draft& draft, const char* name, const char* fallback) {
  return text_or(field(entry(field(draft.trainer, "env"), name), "value"),
                 text_or(field(entry(field(*draft.trainer_container(), "env"), name), "value"), fallback));
}

void mount(Json& container, const char* volume, const char* path) {
  upsert(container["volumeMounts"], {{"name", volume}, {"mountPath", path}}, "mountPath");
}

void describe_brokers(Draft& draft, Json& container) {
  const int64_t nodes = draft.nodes();
  const int64_t tasks =
      integer(field(draft.trainer, "numProcPerNode"), integer(field(draft.policy("flux"), "numProcPerNode"), 1));
  const int64_t gpus = requested_gpus(draft.trainer_resources()).count;
  const auto range = [](int64_t count) { return count > 1 ? fmt::format("0-{}", count - 1) : "0"; };
  const std::string first = draft.first_host();
  set_env(container, "FLUX_HOSTS", fmt::format("{}[{}]", first.substr(0, first.find('.') - 1), range(nodes)));
  set_env(container, "FLUX_DOMAIN", subdomain_of(draft.job_set));
  set_env(container, "FLUX_CURVE_FILE", "/curve/curve.cert");
  set_env(container, "FLUX_RESOURCES", "--cores=" + range(tasks) + (gpus > 0 ? " --gpus=" + range(gpus) : ""));
  // A node's tasks share its GPUs out. If there are too few for that, each sees them all.
  set_env(container, "FLUX_TASKS",
          fmt::format("-N {} -n {}{}", nodes, nodes * tasks, gpus >= tasks ? fmt::format(" -g {}", gpus / tasks) : ""));
  set_env(container, "FLUX_NETWORK_DEVICE", setting(draft, "FLUX_NETWORK_DEVICE", "eth0"));
  set_env(container, "FLUX_QUEUE_POLICY", setting(draft, "FLUX_QUEUE_POLICY", "fcfs"));
}

}  // namespace

void apply_flux(Draft& draft) {
  draft.reserve_env({"FLUX_HOSTS", "FLUX_DOMAIN", "FLUX_CURVE_FILE", "FLUX_RESOURCES", "FLUX_TASKS"}, "Flux");
  Json& pod = mutable_pod_template(*draft.job_with_role(names::kTrainerRole))["spec"];
  if (!entry(field(pod, "initContainers"), kInstaller).is_null())
    draft.errors.push_back(
        {"spec.runtimeRef", fmt::format("the runtime's init container \"{}\" has a name that Flux needs", kInstaller)});
  Json installer = {{"name", kInstaller},
                    {"image", setting(draft, "FLUX_VIEW_IMAGE", kViewImage)},
                    {"command", {"sh", fmt::format("{}/install.sh", kSettings)}}};
  mount(installer, "flux-install", "/mnt/flux");
  mount(installer, "spack-install", "/mnt/flux-software");
  mount(installer, "flux-config", kSettings);
  pod["initContainers"].push_back(std::move(installer));

  const std::string scripts = name_of(draft.job) + "-flux-entrypoint";
  const std::string curve = name_of(draft.job) + "-flux-curve";
  for (const char* name : {"flux-install", "spack-install"})
    upsert(pod["volumes"], {{"name", name}, {"emptyDir", Json::object()}});
  upsert(pod["volumes"], {{"name", "flux-config"}, {"configMap", {{"name", scripts}}}});
  upsert(pod["volumes"], {{"name", "flux-curve"}, {"secret", {{"secretName", curve}}}});

  Json& container = *draft.trainer_container();
  mount(container, "flux-install", "/mnt/flux");
  mount(container, "spack-install", "/opt/software");
  mount(container, "flux-config", kSettings);
  mount(container, "flux-curve", "/curve");
  if (entry(container["volumeMounts"], "/dev/shm", "mountPath").is_null()) {
    mount(container, "flux-memory", "/dev/shm");
    upsert(pod["volumes"], {{"name", "flux-memory"}, {"emptyDir", {{"medium", "Memory"}}}});
  }
  describe_brokers(draft, container);
  Json command = {"sh", fmt::format("{}/start.sh", kSettings)};
  for (const Json& word : field(draft.trainer.contains("command") ? draft.trainer : container, "command"))
    command.push_back(word);
  draft.trainer["command"] = std::move(command);

  draft.add_object("v1", names::kConfigMap, scripts)["data"] = {{"install.sh", kInstall}, {"start.sh", kStart}};
  // Its key is made when it is created, outside the core and the log.
  draft.add_object("v1", names::kSecret, curve).update({{"type", names::kCurveSecretType}, {"immutable", true}});
}

}  // namespace trainledger::render
