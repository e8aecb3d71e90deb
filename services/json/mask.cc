#include "services/json/mask.h"

namespace trainledger {
namespace {

// Maps whose keys are the user's words, where other objects have Kubernetes's.
bool is_user_map(std::string_view key) { return key == "data" || key == "binaryData" || key == "annotations"; }

void mask_within(Json& value, std::string_view parent) {
  if (value.is_string()) {
    if (may_hold_secret(text(value))) value = mask_text(text(value));
  } else if (value.is_array()) {
    bool after_secret_flag = false;
    for (Json& item : value) {
      if (parent == "env" && item.contains("value") && looks_secret(text(field(item, "name")))) item["value"] = kMask;
      const std::string& word = text(item);
      const bool is_flag = word.starts_with('-');
      if (after_secret_flag && item.is_string() && !is_flag) item = kMask;
      after_secret_flag = is_flag && !contains(word, "=") && looks_secret(word);
      mask_within(item, parent);
    }
  } else if (value.is_object()) {
    for (const auto& item : value.items()) {
      if (is_user_map(parent) && looks_secret(item.key())) item.value() = kMask;
      mask_within(item.value(), item.key());
    }
  }
}

}  // namespace

void mask(Json& value) { mask_within(value, ""); }

}  // namespace trainledger
