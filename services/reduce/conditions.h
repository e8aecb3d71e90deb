#pragma once

#include "services/json/utf8.h"
#include "services/model/mask.h"
#include "services/model/object.h"
#include "services/model/pod.h"
#include "services/model/strings.h"

namespace trainledger::reduce {

// A message as it goes into a status condition, which anyone who can read the object sees.
inline std::string condition_message(std::string_view message) { return mask_text(shorten(message, 1024)); }

inline Condition condition_of(std::string_view type, bool status, const Note& note) {
  return {std::string(type), status ? "True" : "False", note.reason, condition_message(note.message),
          whole_seconds(note.since)};
}

// As the kinds of kubeflow.org have it.
inline Condition dated_condition_of(std::string_view type, bool status, const Note& note) {
  Condition condition = condition_of(type, status, note);
  condition.updated_at = condition.since;
  return condition;
}

inline Note note_of(const Condition& condition) { return {condition.reason, condition.message, condition.since}; }

}  // namespace trainledger::reduce
