#include "services/model/error.h"

#include "services/model/json.h"

namespace trainledger {
namespace {

std::string list_causes(const FieldErrors& causes) {
  std::string message;
  for (const auto& cause : causes) message += (message.empty() ? "" : "; ") + cause.field + ": " + cause.message;
  return message;
}

const char* reason_of(Code code) {
  switch (code) {
    case Code::kBadRequest:
      return "BadRequest";
    case Code::kUnauthorized:
      return "Unauthorized";
    case Code::kForbidden:
      return "Forbidden";
    case Code::kNotFound:
      return "NotFound";
    case Code::kMethodNotAllowed:
      return "MethodNotAllowed";
    case Code::kConflict:
      return "Conflict";
    case Code::kGone:
      return "Gone";
    case Code::kTooLarge:
    case Code::kHeadersTooLarge:
      return "RequestEntityTooLarge";
    case Code::kInvalid:
      return "Invalid";
    case Code::kTooManyRequests:
      return "TooManyRequests";
    case Code::kUnavailable:
      return "ServiceUnavailable";
    case Code::kInternal:
      break;
  }
  return "InternalError";
}

}  // namespace

Error::Error(const FieldErrors& causes) : Error(Code::kInvalid, list_causes(causes), causes) {}

std::string Error::status() const {
  Json status = {{"apiVersion", "v1"}, {"kind", "Status"},           {"status", "Failure"},
                 {"message", what()},  {"reason", reason_of(code_)}, {"code", static_cast<int>(code_)}};
  for (const auto& cause : causes_) {
    status["details"]["causes"].push_back(
        {{"reason", "FieldValueInvalid"}, {"field", cause.field}, {"message", cause.message}});
  }
  return dump(status);
}

}  // namespace trainledger
