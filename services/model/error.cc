#include "services/model/error.h"

namespace trainledger {
namespace {

std::string list_causes(const FieldErrors& causes) {
  std::string message;
  for (const auto& cause : causes) message += (message.empty() ? "" : "; ") + cause.field + ": " + cause.message;
  return message;
}

}  // namespace

Error::Error(const FieldErrors& causes) : Error(Code::kInvalid, list_causes(causes), causes) {}

}  // namespace trainledger
