#include "services/kubernetes/templates.h"

#include <fmt/core.h>

namespace trainledger::kubernetes {
namespace {

Json config_map_of(Client& client, const render::TemplateSource& source) {
  return client.find(path_of("v1", names::kConfigMap, source.ns, source.name));
}

// Katib offers the ConfigMaps that have this label to every user.
bool may_use_template(Client& client, Access& access, const Json& user, const render::TemplateSource& source) {
  return access.allows(user, {.verb = "get", .resource = "configmaps", .name = source.name}, source.ns) ||
         label_of(config_map_of(client, source), "katib.kubeflow.org/component") == "trial-templates";
}

// The same whether it is missing or forbidden.
std::string template_refusal(const Json& user, const render::TemplateSource& source) {
  return fmt::format(
      "ConfigMap {}/{} was not found, or {} may not get it and it lacks the label "
      "katib.kubeflow.org/component=trial-templates",
      source.ns, source.name, text(field(user, "username")));
}

}  // namespace

void require_template_access(Client& client, Access& access, const Json& user, const Json& study) {
  const auto source = render::template_source(study);
  if (source && !source->name.empty() && !may_use_template(client, access, user, *source))
    throw Error(FieldErrors{{"spec.trialTemplate.configMap", template_refusal(user, *source)}});
}

engine::TemplateReader template_reader(Client& client) {
  return [&client, access = std::make_shared<Access>(client, kSecond)](const render::TemplateSource& source) {
    const std::string& ns = source.study_namespace;
    const Json account = {
        {"username", fmt::format("system:serviceaccount:{}:default", ns)},
        {"groups", {"system:serviceaccounts", "system:serviceaccounts:" + ns, "system:authenticated"}}};
    if (source.ns != ns && !may_use_template(client, *access, account, source))
      throw Error(Code::kNotFound, "the trial template is missing: " + template_refusal(account, source));
    return render::template_in(config_map_of(client, source), source);
  };
}

}  // namespace trainledger::kubernetes
