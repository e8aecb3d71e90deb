#include "services/projections/usage.h"

#include <simdjson.h>

#include <numeric>

#include <fmt/core.h>
#include "services/codec/writer.h"
#include "services/model/error.h"

namespace trainledger::projections {
namespace {

constexpr Millis kOpen = std::numeric_limits<Millis>::max();
constexpr std::string_view kLabelPrefix = "label:";

// Rows come job by job, so the last job that added to a sum is the only one that could be counted twice.
struct Running {
  UsageSum sum;
  std::string last_job;

  void add(const std::string& job, size_t use, const std::array<int64_t, 3>& held, Millis duration) {
    if (last_job != job) ++sum.jobs;
    last_job = job;
    for (size_t i = 0; i < held.size(); ++i) sum.amounts.at(i).at(use) += Amount{held.at(i)} * duration;
  }
};

class Summer {
 public:
  explicit Summer(const UsageRequest& request) : request_(request) {}

  void add(const storage::UsageRow& row) {
    const simdjson::dom::element record = parser_.parse(row.record);
    if (!request_.selector.empty()) {
      StringMap labels;
      for (const auto label : record["labels"].get_object())
        labels[std::string(label.key)] = std::string_view(label.value);
      if (!request_.selector.matches(labels)) return;
    }
    for (const simdjson::dom::element span : record["spans"].get_array()) {
      const auto number = [&](size_t index) { return int64_t(span.at(index)); };
      const Millis from = std::max(number(0), request_.window.since);
      const Millis to = std::min(number(1) == 0 ? request_.now : number(1), request_.window.until);
      const auto value_of = [&](const std::string& name) {
        std::string_view value;
        if (name == "namespace" || name == "kind") return name == "kind" ? row.kind : row.ns;
        const auto found = name == "gpuType"                ? span.at(6)
                           : name.starts_with(kLabelPrefix) ? record["labels"][name.substr(kLabelPrefix.size())]
                                                            : record[name];
        return found.get(value) == simdjson::SUCCESS ? std::string(value) : std::string();
      };
      if (from >= to ||
          !std::ranges::all_of(request_.where, [&](const auto& item) { return value_of(item.first) == item.second; }))
        continue;
      StringMap key;
      for (const auto& name : request_.by) key[name] = value_of(name);
      if (key.contains("job")) key.insert({{"namespace", row.ns}, {"uid", row.stream}});
      if (key.contains("study")) key.emplace("namespace", row.ns);
      for (Running* running : {&rows_[std::move(key)], &total_})
        running->add(row.stream, static_cast<size_t>(number(2)), {number(3), number(4), number(5)}, to - from);
    }
  }

  UsageReport report() const {
    UsageReport report{.total = total_.sum};
    for (const auto& [key, running] : rows_) report.rows.emplace_back(key, running.sum);
    std::ranges::stable_sort(report.rows, std::greater(), [&](const auto& row) {
      return std::tuple(row.second.total(request_.sorted_by), row.second.total(0), row.second.total(1));
    });
    return report;
  }

 private:
  const UsageRequest& request_;
  simdjson::dom::parser parser_;
  std::map<StringMap, Running> rows_;
  Running total_;
};

}  // namespace

// A row says whose it is, so that it outlasts the job's events.
void add_usage_rows(const reduce::Job& job, const std::vector<reduce::AttemptUsage>& attempts,
                    storage::Commit& commit) {
  for (const auto& [attempt, spans] : attempts) {
    storage::UsageRow row{job.uid, attempt, job.ns(), job.object.kind(), job.created_at};
    std::string written;
    for (const reduce::UseSpan& span : spans) {
      row.began = earliest(row.began, span.time.from);
      row.ended = std::max(row.ended, span.time.to == 0 ? kOpen : span.time.to);
      written += fmt::format("{}[{},{},{},{},{},{},", written.empty() ? "" : ",", span.time.from, span.time.to,
                             static_cast<int>(span.use), span.gpus, span.cpu_millis, span.memory_bytes);
      codec::write(written, span.gpu_type);
      written += ']';
    }
    row.record = "{";
    const auto add = [&](const char* key, const auto& value) {
      codec::FieldWriter{row.record}(key, value, Spelling::kAlways);
    };
    add("job", job.name());
    add("labels", job.object.labels());
    add("queue", job.queue());
    add("runtime", job.object.spec->runtime);
    row.record += R"(,"spans":[)" + written + "]";
    add("study", job.study_name());
    add("submitter", job.submitter);
    row.record += '}';
    commit.usage.push_back(std::move(row));
  }
}

Amount UsageSum::total(size_t resource) const {
  return std::accumulate(amounts.at(resource).begin(), amounts.at(resource).end(), Amount{0});
}

UsageReport sum_usage(const storage::Store& store, const UsageRequest& request) {
  Summer summer(request);
  try {
    store.usage(request.window, [&](const storage::UsageRow& row) { summer.add(row); });
  } catch (const simdjson::simdjson_error&) {
    throw Error(Code::kInternal, "a row of the usage table is damaged; run `trainledger verify`");
  }
  return summer.report();
}

}  // namespace trainledger::projections
