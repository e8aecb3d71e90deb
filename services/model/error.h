#pragma once

#include <stdexcept>
#include <string>
#include <vector>

namespace trainledger {

// The values are HTTP's, as in a Kubernetes Status.
enum class Code {
  kBadRequest = 400,
  kUnauthorized = 401,
  kForbidden = 403,
  kNotFound = 404,
  kMethodNotAllowed = 405,
  kConflict = 409,
  kGone = 410,
  kTooLarge = 413,
  kInvalid = 422,
  kTooManyRequests = 429,
  kHeadersTooLarge = 431,
  kInternal = 500,
  kUnavailable = 503,
};

struct FieldError {
  std::string field;
  std::string message;
};
using FieldErrors = std::vector<FieldError>;

// A failure that the user or operator can act on. Its message is shown as it is.
class Error : public std::runtime_error {
 public:
  Error(Code code, const std::string& message, FieldErrors causes = {})
      : std::runtime_error(message), code_(code), causes_(std::move(causes)) {}

  // An Invalid error whose message lists the causes.
  explicit Error(const FieldErrors& causes);

  Code code() const { return code_; }
  const FieldErrors& causes() const { return causes_; }

 private:
  Code code_;
  FieldErrors causes_;
};

}  // namespace trainledger
