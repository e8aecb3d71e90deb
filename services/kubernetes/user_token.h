#pragma once

#include "services/kubernetes/credentials.h"

namespace trainledger::kubernetes {

// The user's own token. A client certificate cannot be passed on, so its user gets the token of a service account in
// `ns`, which is made with that certificate and given those of the user's rights that trainledger's routes need.
std::string user_token(std::unique_ptr<Credentials> credentials, const std::string& ns);

}  // namespace trainledger::kubernetes
