#include "api/routes.h"

namespace trainledger::api {
namespace {

Response review(const Call& call, bool mutate) {
  if (!call.request.over_tls) throw Error(Code::kNotFound, "the admission hooks are served only on the TLS listener");
  const Json body = parse_json(call.request.body, "the AdmissionReview");
  const Json& request = field(body, "request");
  if (text(field(request, "uid")).empty()) throw Error(Code::kBadRequest, "request.uid: is required");
  Json response = call.backing.platform.review(request, mutate, call.text("secret"));
  response["uid"] = request["uid"];
  return json_response(
      {{"apiVersion", "admission.k8s.io/v1"}, {"kind", "AdmissionReview"}, {"response", std::move(response)}});
}

}  // namespace

Response validate_admission(const Call& call) { return review(call, /*mutate=*/false); }

Response mutate_admission(const Call& call) { return review(call, /*mutate=*/true); }

}  // namespace trainledger::api
