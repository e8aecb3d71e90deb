#include "services/json/error_status.h"

namespace trainledger {
namespace {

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

Json status_of(const Error& error) {
  Json status = {{"apiVersion", "v1"},
                 {"kind", "Status"},
                 {"status", "Failure"},
                 {"message", error.what()},
                 {"reason", reason_of(error.code())},
                 {"code", static_cast<int>(error.code())}};
  for (const auto& cause : error.causes()) {
    status["details"]["causes"].push_back(
        {{"reason", "FieldValueInvalid"}, {"field", cause.field}, {"message", cause.message}});
  }
  return status;
}

}  // namespace trainledger
