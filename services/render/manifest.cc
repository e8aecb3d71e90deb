#include "services/render/manifest.h"

#include <fmt/core.h>

#include <set>

#include "services/json/objects.h"
#include "services/json/utf8.h"
#include "services/model/strings.h"
#include "services/render/validate.h"

namespace trainledger::render {
namespace {

constexpr size_t kMaxReportedErrors = 40;

// `kubectl get -o yaml` wraps several objects in a List.
void unwrap(Document document, std::vector<Document>& objects) {
  if (!kind_of(document.value).ends_with("List") || !field(document.value, "items").is_array()) {
    objects.push_back(std::move(document));
    return;
  }
  Json& items = document.value["items"];
  for (size_t i = 0; i < items.size(); ++i) {
    Document item{.file = document.file, .value = std::move(items[i])};
    const std::string prefix = fmt::format("items[{}]", i);
    for (auto line = document.lines.lower_bound(prefix);
         line != document.lines.end() && line->first.starts_with(prefix); ++line) {
      item.lines[line->first.substr(std::min(prefix.size() + 1, line->first.size()))] = line->second;
    }
    objects.push_back(std::move(item));
  }
}

// As an API server does.
void make_up_name(Json& object, const std::string& seed) {
  constexpr std::string_view kLetters = "bcdfghjklmnpqrstvwxz2456789";
  constexpr size_t kMaxStem = 58;
  std::string name = text(field(object, "metadata", "generateName")).substr(0, kMaxStem);
  if (name.empty() || !name_of(object).empty()) return;
  uint64_t code = stable_hash(seed + name);
  for (int i = 0; i < 5; ++i, code /= kLetters.size()) name += kLetters[code % kLetters.size()];
  object["metadata"]["name"] = name;
}

}  // namespace

std::vector<Document> read_manifests(const std::vector<SourceFile>& files, const std::string& default_namespace,
                                     const ReadOptions& options) {
  std::vector<Document> objects;
  std::vector<std::string> names;
  for (const auto& file : files) {
    names.push_back(file.name);
    for (auto& document : read_yaml(file.content, file.name)) unwrap(std::move(document), objects);
  }
  if (objects.empty()) throw Error(Code::kBadRequest, join(names, ", ") + ": no objects found");

  std::set<std::string> seen;
  check_each(objects, [&](Document& document) {
    if (options.keeps_other_kinds && is_of_another_project(document.value)) return;
    make_up_name(document.value, fmt::format("{} {}", options.name_seed, seen.size()));
    admit_object(document.value, default_namespace);
    if (!name_of(document.value).empty() && !seen.insert(object_key(document.value)).second) {
      throw Error(FieldErrors{{"metadata.name", "this object is given twice"}});
    }
  });
  return objects;
}

Json find_document(const std::vector<Document>& documents, const std::string& key) {
  const auto found =
      std::ranges::find(documents, key, [](const Document& document) { return object_key(document.value); });
  return found == documents.end() ? Json() : found->value;
}

void check_each(std::vector<Document>& documents, const std::function<void(Document&)>& check) {
  std::vector<std::string> lines;
  FieldErrors causes;
  for (Document& document : documents) {
    if (causes.size() >= kMaxReportedErrors) break;
    try {
      check(document);
    } catch (const Error& error) {
      if (error.causes().empty()) throw;
      const std::string subject = shorten(trim(kind_of(document.value) + " " + name_of(document.value)), 100);
      for (const auto& cause : error.causes()) {
        lines.push_back(fmt::format("{}:{}: {}{}{}: {}", document.file, document.line_of(cause.field), subject,
                                    subject.empty() ? "" : ": ", cause.field, cause.message));
        causes.push_back(cause);
      }
    }
  }
  if (!causes.empty()) throw Error(Code::kInvalid, join(lines, "\n"), causes);
}

}  // namespace trainledger::render
