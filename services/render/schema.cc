#include "services/render/schema.h"

#include <fmt/core.h>

#include <set>

#include "services/json/quantity.h"
#include "services/json/utf8.h"
#include "services/model/embedded.h"
#include "services/model/strings.h"

namespace trainledger::render {
namespace {

constexpr size_t kMaxErrors = 20;

struct Field {
  std::string_view type;
  bool required = false;
};
using Fields = std::map<std::string_view, Field>;
using Types = std::map<std::string_view, Fields>;

Types read_types() {
  Types types;
  std::map<std::string_view, std::string_view> bases;
  std::string_view current;
  for (std::string_view line : split(embedded::schemas().front().content, '\n')) {
    if (line.empty() || line.starts_with('#')) continue;
    if (!line.starts_with(' ')) {
      current = line.substr(0, line.find(' '));
      line.remove_prefix(line.find('=') + 1);
    }
    Fields& fields = types[current];
    for (const auto word : split(trim(line), ' ')) {
      if (word.starts_with("...")) {
        bases[current] = word.substr(3);
        continue;
      }
      const size_t colon = word.find(':');
      const std::string_view name = word.substr(0, colon);
      fields[name.substr(0, name.find('!'))] = {colon == std::string_view::npos ? "string" : word.substr(colon + 1),
                                                name.ends_with('!')};
    }
  }
  for (const auto& [name, first_base] : bases) {
    for (auto base = bases.find(name); base != bases.end(); base = bases.find(base->second)) {
      types[name].insert(types.at(base->second).begin(), types.at(base->second).end());
    }
  }
  return types;
}

const char* shape_of(const Json& value) {
  if (value.is_object()) return "a map";
  if (value.is_array()) return "a list";
  if (value.is_string()) return "a string";
  if (value.is_boolean()) return "a boolean";
  return value.is_null() ? "empty" : "a number";
}

// What took the place of a field that earlier releases of Trainer had; empty for any other.
std::string_view removal_of(std::string_view type, std::string_view name) {
  if (type == "TrainJobSpec" && (name == "podTemplateOverrides" || name == "podSpecOverrides"))
    return "runtimePatches replaced this field in Trainer 2.2; put each job's override under "
           "runtimePatches[].trainingRuntimeSpec.template.spec.replicatedJobs[].template.spec.template";
  if (type == "TrainJobSpec" && (name == "labels" || name == "annotations"))
    return "runtimePatches replaced this field in Trainer 2.2; put it under "
           "runtimePatches[].trainingRuntimeSpec.template.metadata";
  if (type == "Torch" && name == "numProcPerNode")
    return "Trainer 2.2 removed this field; `torch: {}` means the same as auto, and a job gives a number in "
           "spec.trainer.numProcPerNode";
  if (type == "Torch" && name == "elasticPolicy")
    return "Trainer 2.2 removed this field, which had no effect; a PyTorchJob can be elastic";
  return "";
}

class Checker {
 public:
  FieldErrors take() { return std::move(errors_); }

  void check(Json& value, std::string_view type, const std::string& path) {
    if (type == "any" || errors_.size() >= kMaxErrors) return;
    const std::string_view inner = type.substr(1, type.size() - 2);
    if (type.starts_with('[')) {
      if (expect(value.is_array(), value, "a list", path)) check_list(value, inner, path);
    } else if (type.starts_with('(')) {
      if (expect(value.is_string(), value, "a string", path)) check_choice(text(value), inner, path);
    } else if (type == "string") {
      if (expect(value.is_string(), value, "a string", path) && contains(text(value), {"\0", 1})) {
        fail(path, "must not contain a NUL character");
      }
    } else if (type == "number") {
      expect(value.is_number(), value, "a number", path);
    } else if (type == "bool") {
      expect(value.is_boolean(), value, "true or false", path);
    } else if (value == "auto" && path.ends_with("trainer.numProcPerNode")) {
      fail(path, "must be a number since Trainer 2.2; leaving it out means the same as auto");
    } else if (type.starts_with("int")) {
      check_integer(value, parse_integer(type.substr(3)).value_or(INT32_MIN), path);
    } else if (type == "quantity") {
      if (!parse_quantity(value)) fail(path, "must be a quantity from 0 to 32Ti, such as 2, 500m or 4Gi");
      if (value.is_number()) value = value.dump();
    } else if (expect(value.is_object(), value, "a map", path) && type != "object") {
      if (type.starts_with('{')) {
        std::erase_if(value.get_ref<Json::object_t&>(), [](const auto& item) { return item.second.is_null(); });
        for (const auto& item : value.items()) check(item.value(), inner, child(path, item.key()));
      } else {
        check_fields(value, type, path);
      }
    }
  }

 private:
  static std::string child(const std::string& path, std::string_view key) {
    return (path.empty() ? "" : path + ".") + shorten(key, 100);
  }

  void fail(const std::string& path, std::string message) {
    if (errors_.size() < kMaxErrors) errors_.push_back({path, std::move(message)});
  }

  bool expect(bool met, const Json& value, std::string_view wanted, const std::string& path) {
    const bool needs_quotes = wanted == "a string" && (value.is_number() || value.is_boolean());
    if (!met)
      fail(path,
           fmt::format("must be {}, not {}{}", wanted, shape_of(value), needs_quotes ? "; put it in quotes" : ""));
    return met;
  }

  void check_integer(const Json& value, int64_t minimum, const std::string& path) {
    if (!expect(value.is_number(), value, "a whole number", path)) return;
    if (!value.is_number_integer() || value < minimum || value > INT32_MAX) {
      fail(path, fmt::format("must be a whole number from {} to {}", minimum, INT32_MAX));
    }
  }

  void check_choice(const std::string& value, std::string_view choices, const std::string& path) {
    std::vector<std::string> allowed;
    for (const auto choice : split(choices, '|')) allowed.emplace_back(choice);
    if (std::ranges::find(allowed, value) == allowed.end()) {
      fail(path, fmt::format("\"{}\" is not supported; allowed: {}", shorten(value, 64), join(allowed, ", ")));
    }
  }

  void check_list(Json& list, std::string_view type_and_key, const std::string& path) {
    const auto parts = split(type_and_key, '/');
    std::set<std::string> keys;
    for (size_t i = 0; i < list.size(); ++i) {
      const std::string item_path = fmt::format("{}[{}]", path, i);
      check(list[i], parts[0], item_path);
      const std::string key = parts.size() > 1 ? text(field(list[i], parts[1])) : "";
      if (!key.empty() && !keys.insert(key).second) {
        fail(child(item_path, parts[1]), fmt::format("\"{}\" is given twice", shorten(key, 64)));
      }
    }
  }

  void check_fields(Json& object, std::string_view type, const std::string& path) {
    static const Types kTypes = read_types();
    const Fields& fields = kTypes.at(type);
    for (auto item = object.begin(); item != object.end();) {
      const auto known = fields.find(item.key());
      if (known != fields.end() && item->is_null()) {
        item = object.erase(item);
        continue;
      }
      if (known != fields.end()) {
        check(*item, known->second.type, child(path, item.key()));
      } else if (errors_.size() < kMaxErrors) {
        std::vector<std::string> names;
        for (const auto& [name, unused] : fields) names.emplace_back(name);
        const std::string_view removal = removal_of(type, item.key());
        fail(child(path, item.key()),
             removal.empty() ? "unknown field" + suggest(item.key(), names) : std::string(removal));
      }
      ++item;
    }
    for (const auto& [name, rule] : fields) {
      const Json& value = field(object, name);
      const bool missing =
          value.is_null() || (value.is_string() && text(value).empty()) || (value.is_array() && value.empty());
      if (rule.required && missing) fail(child(path, name), "is required");
    }
  }

  FieldErrors errors_;
};

}  // namespace

FieldErrors check_schema(Json& value, std::string_view type) {
  Checker checker;
  checker.check(value, type, "");
  return checker.take();
}

}  // namespace trainledger::render
