#pragma once

#include <array>
#include "services/model/parsed.h"

namespace trainledger {

// A write that would bring the world closer to what a job or study wants. It may be carried out more than once.
struct Effect {
  enum class Action {
    kCreate,  // `body` is the object. One that exists already is left alone.
    kUpdate,  // `body` is a JSON Patch for the object with this `uid`; or {owner, merge}, a merge patch for the one of
              // that owner.
    kDelete,  // Of the object with this `uid`. `body` may hold further DeleteOptions.
    kUpdateStatus,  // `body` is the whole status of the object with this `uid`.
    kAdvise,        // `body` is a `Question` for a study's sampler and pruner; the engine carries it out itself.
  };

  Action action = Action::kCreate;
  std::string api_version;
  std::string kind;
  std::string name;
  std::string uid;
  JsonText body;
  int64_t version = 0;  // If set, the resourceVersion that the object must still have.

  // Such as "create JobSet/train". A job wants at most one effect with a given key.
  std::string key() const {
    constexpr std::array kVerbs = {"create", "update", "delete", "update-status", "advise"};
    return std::string(kVerbs.at(static_cast<size_t>(action))) + " " + kind + "/" + name;
  }

  bool operator==(const Effect&) const = default;
};

}  // namespace trainledger
