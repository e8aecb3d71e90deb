#include "services/local/rewriter.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <ranges>

#include "services/json/objects.h"
#include "services/model/strings.h"

namespace trainledger::local {

Rewriter::Rewriter(const Json& job_set, std::map<int64_t, int64_t> ports, StringMap mounts)
    : ports_(std::move(ports)), mounts_(std::move(mounts)) {
  std::vector<std::string> jobs;
  for (const Json& replicated : replicated_jobs(job_set)) {
    const std::string& name = text(field(replicated, "name"));
    jobs.push_back(RE2::QuoteMeta(name));
    const int64_t size = parallelism_of(replicated);
    for (int64_t pod = 0; pod < pod_count(replicated); ++pod)
      pod_numbers_.emplace(pod_hostname(job_set, name, pod / size, pod % size), std::ssize(pod_numbers_));
  }
  host_pattern_ = fmt::format(R"(\b{}-(?:{})-\d+-\d+\.{}(?:\.{}(?:\.svc(?:\.cluster\.local)?)?)?\b)",
                              RE2::QuoteMeta(name_of(job_set)), join(jobs, "|"), RE2::QuoteMeta(subdomain_of(job_set)),
                              RE2::QuoteMeta(namespace_of(job_set)));
}

std::string Rewriter::rewrite(std::string_view value, std::string_view before) const {
  static const RE2 kWord(R"(([\w./~+@-]+))", RE2::Latin1);
  std::string input = before == "TF_CONFIG" && ports_.contains(own_port_key(OwnPort::kTensorFlow, 0))
                          ? with_own_ports(value)
                          : std::string(value);
  if (contains(input, "-") && contains(input, "."))
    RE2::GlobalReplace(&input, RE2(host_pattern_, RE2::Latin1), "127.0.0.1");
  std::string output;
  const char* copied = input.data();
  re2::StringPiece rest(input), word;
  while (RE2::FindAndConsume(&rest, kWord, &word)) {
    const std::string_view preceding(input.data(), word.data() - input.data());
    output.append(copied, word.data())
        .append(rewrite_word({word.data(), word.size()}, preceding.empty() ? before : preceding));
    copied = rest.data();
  }
  return output.append(copied, input.c_str() + input.size());
}

std::string Rewriter::with_own_ports(std::string_view value) const {
  static const RE2 kAddress(R"re((?s)(.*?)"(([\w-]+)[\w.-]*:\d+)")re", RE2::Latin1);
  std::string output, before, address, host;
  re2::StringPiece rest(value.data(), value.size());
  while (RE2::Consume(&rest, kAddress, &before, &address, &host)) {
    if (pod_numbers_.contains(host)) address = fmt::format("127.0.0.1:{}", own_port(host, OwnPort::kTensorFlow));
    output += fmt::format("{}\"{}\"", before, address);
  }
  return output.append(rest.data(), rest.size());
}

std::string Rewriter::rewrite_word(std::string_view word, std::string_view before) const {
  // In reverse order a mount comes before any that it lies within.
  for (const auto& [mount, directory] : std::views::reverse(mounts_)) {
    if (word.starts_with(mount) && (word.size() == mount.size() || word[mount.size()] == '/')) {
      return directory + std::string(word.substr(mount.size()));
    }
  }
  static const RE2 kBeforePort(R"((?i)(port[ =]?|(127\.0\.0\.1|localhost|0\.0\.0\.0|[)}]):)$)", RE2::Latin1);
  const std::string_view number = word.substr(0, word.find('/'));
  const auto port = ports_.find(parse_integer(number).value_or(0));
  if (port == ports_.end() || !RE2::PartialMatch({before.data(), before.size()}, kBeforePort)) return std::string(word);
  return std::to_string(port->second) + std::string(word.substr(number.size()));
}

}  // namespace trainledger::local
