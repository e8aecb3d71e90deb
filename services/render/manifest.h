#pragma once

#include <functional>

#include "services/kinds/manifests.h"
#include "services/render/yaml.h"

namespace trainledger::render {

struct SourceFile {
  std::string name;
  std::string content;
};

struct ReadOptions {
  std::string name_seed;           // A name that is made up for a `generateName` follows from it.
  bool keeps_other_kinds = false;  // Objects that are not Kubeflow's, such as a Service, are kept as they are.
};

// The objects in these files, each valid by itself and with its defaults and namespace filled in.
// Throws one error that gives file, line and field of every fault.
std::vector<Document> read_manifests(const std::vector<SourceFile>& files, const std::string& default_namespace,
                                     const ReadOptions& options = {});

// The object with this object_key; null if there is none.
Json find_document(const std::vector<Document>& documents, const std::string& key);

// Calls `check` on each document, and throws one error for all the field errors that it threw.
void check_each(std::vector<Document>& documents, const std::function<void(Document&)>& check);

}  // namespace trainledger::render
