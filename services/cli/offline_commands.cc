#include <fmt/core.h>

#include <cstring>
#include <filesystem>
#include <fstream>

#include "services/cli/inputs.h"
#include "services/cli/terminal.h"
#include "services/engine/rebuild.h"
#include "services/engine/replay.h"
#include "services/local/directory.h"
#include "services/local/origin.h"
#include "services/model/strings.h"
#include "services/render/legacy.h"
#include "services/render/validate.h"
#include "storage/attached_files.h"
#include "storage/open.h"

// The commands that need no service.
namespace trainledger::cli {
namespace {

std::string input_name(const Flags& flags) { return flags.input == "-" ? "stdin" : flags.input; }

std::string shown_store(const Flags& flags) {
  const std::string location = store_path(flags);
  return storage::is_postgres(location) ? storage::display_name(location)
                                        : std::filesystem::absolute(location).string();
}

// Files that hold nothing of ours are refused like any other.
std::vector<render::Document> read_with_other_kinds(const Flags& flags) {
  const auto files = read_files(flags.files);
  auto documents = render::read_manifests(files, flags.namespace_or_default(), {.keeps_other_kinds = true});
  const bool has_none = std::ranges::all_of(documents, render::is_of_another_project, &render::Document::value);
  return has_none ? render::read_manifests(files, flags.namespace_or_default()) : documents;
}

std::ifstream open_input(const Flags& flags) {
  std::ifstream input(flags.input == "-" ? "/dev/stdin" : flags.input, std::ios::binary);
  if (input) input.peek();
  if (input.fail() || input.bad())
    throw Error(Code::kBadRequest, fmt::format("cannot read {}: {}", input_name(flags), std::strerror(errno)));
  return input;
}

}  // namespace

int render(const Flags& flags) {
  auto documents = read_with_other_kinds(flags);
  const auto runtimes = render::runtimes_with(render::builtin_runtimes(), documents);
  Json items = Json::array();
  render::check_each(documents, [&](const render::Document& document) {
    const std::string subject = kind_of(document.value) + " " + name_of(document.value);
    if (render::is_of_another_project(document.value)) return tell("note: " + subject + " is passed over");
    const Json job = job_in(document.value, documents);
    if (is_study_kind(kind_of(document.value))) items.push_back(job);
    if (!is_training_kind(kind_of(job))) return;
    const Json objects = render_in(document.value, job, runtimes);
    for (const auto& warning : is_legacy_kind(kind_of(job))
                                   ? render::legacy_warnings(job, {})
                                   : render::train_job_warnings(job, render::runtime_for(job, runtimes)))
      tell(fmt::format("warning: {}: {}", subject, warning));
    if (!is_run_elsewhere(job)) items.insert(items.end(), objects.begin(), objects.end());
  });
  print_value({{"apiVersion", "v1"}, {"kind", "List"}, {"items", std::move(items)}}, flags.output);
  return kDone;
}

int convert(const Flags& flags) {
  auto documents = read_with_other_kinds(flags);
  Json items = Json::array();
  bool found = false;
  render::check_each(documents, [&](const render::Document& document) {
    const Json& job = document.value;
    if (!is_legacy_kind(kind_of(job))) return items.push_back(job);
    found = true;
    const render::Conversion conversion = render::convert_legacy_job(job);
    items.insert(items.end(), conversion.objects.begin(), conversion.objects.end());
    for (const auto& note : conversion.notes) tell(fmt::format("note: {} {}: {}", kind_of(job), name_of(job), note));
  });
  if (!found) throw Error(Code::kBadRequest, "the files hold no PyTorchJob or JAXJob");
  print_value({{"apiVersion", "v1"}, {"kind", "List"}, {"items", std::move(items)}}, flags.output);
  return kDone;
}

int export_log(const Flags& flags) {
  const auto store = storage::open(store_path(flags), storage::Access::kRead);

  const Position head = store->head().position;
  if (!flags.stream.empty() && store->stream_events(flags.stream, 0, 1).empty())
    throw Error(Code::kNotFound, "the log has no stream " + flags.stream);
  tell("note: an export is not masked: it holds env values, arguments and output as they were given");
  storage::scan(*store, flags.stream, 0, [&](const Event& event) {
    if (event.position <= head) print(dump(event_json(event)) + "\n");
    return event.position < head;
  });
  if (!store->stream_events(kStoreStream, head, 1).empty())
    throw Error(
        Code::kConflict,
        "the log was pruned during the export, which is therefore not whole; run it again, or export a `backup`");
  return kDone;
}

int import_log(const Flags& flags) {
  std::ifstream input = open_input(flags);
  Position count = 0;
  storage::create(store_path(flags), [&](storage::Store& store) {
    count = engine::import_log(input, input_name(flags), store);
    store.append({.cursors = {{storage::kCopiedCursor, "true"}}});
  });
  print(fmt::format("imported {} events into {}\n", count, shown_store(flags)));
  return kDone;
}

int backup(const Flags& flags) {
  if (contains(flags.input, "://"))
    throw Error(Code::kBadRequest, "a backup is a file; `restore` copies one into PostgreSQL");
  const system::Path directory = data_directory(flags);
  storage::back_up(store_path(flags), flags.input, directory, local::output_files(directory));
  print(fmt::format("backed up {} to {}\n", shown_store(flags), flags.input));
  return kDone;
}

int restore(const Flags& flags) {
  if (contains(flags.input, "://"))
    throw Error(Code::kBadRequest, "a backup is a file; `backup` makes one of PostgreSQL");
  // A service that only reads the new store could not rebuild its tables.
  storage::copy(flags.input, store_path(flags), [](storage::Store& store) { engine::rebuild_stale_tables(store, {}); });
  storage::extract_files(flags.input, data_directory(flags), local::is_output_file);
  local::mark_origin(data_directory(flags), engine::origin_of(*storage::open(flags.input, storage::Access::kVerify)));
  print(fmt::format("restored {} into {}\n", flags.input, shown_store(flags)));
  return kDone;
}

int verify(const Flags& flags) {
  const engine::Verification result = engine::verify(*storage::open(store_path(flags), storage::Access::kVerify));
  for (const auto& problem : result.problems) tell("error: " + problem);
  if (!result.problems.empty()) {
    tell("the log itself is whole: `export` it and `import` it into a new store to rebuild the rest");
    return kFailed;
  }
  if (!result.tables_checked)
    tell("note: only the log was checked; the tables are another release's, and `serve` will rebuild them");
  print(fmt::format("ok: {} events, {} jobs{}\n", result.events, result.jobs,
                    result.studies == 0 ? "" : fmt::format(", {} studies", result.studies)));
  return kDone;
}

int replay(const Flags& flags) {
  std::ifstream input = open_input(flags);
  const std::string state = engine::replay(input, input_name(flags), flags.until.value_or(storage::kEnd));
  print(flags.output == "yaml" ? render::write_yaml(Json::parse(state)) : state + "\n");
  return kDone;
}

}  // namespace trainledger::cli
