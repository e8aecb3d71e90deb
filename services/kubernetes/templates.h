#pragma once

#include "services/engine/advisor.h"
#include "services/kubernetes/access.h"

// Trial templates in ConfigMaps. We may read any, and must not lend that right to whoever writes an Experiment.
namespace trainledger::kubernetes {

// Throws an Invalid error if the study names a ConfigMap that is neither public nor one that `user` may read.
void require_template_access(Client& client, Access& access, const Json& user, const Json& study);

// One in another namespace than the study's must be public, or one that the study's pods could read.
engine::TemplateReader template_reader(Client& client);

}  // namespace trainledger::kubernetes
