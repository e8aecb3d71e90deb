#include "services/render/manifest.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <rapidcheck.h>
#include <re2/re2.h>

#include "tests/support/fixtures.h"

namespace trainledger::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kJob = R"(apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: train
spec:
  runtimeRef:
    name: plain
  trainer:
    numNodes: 2
    args:
      - |
        one
        two
)";

std::string replaced(std::string input, const std::string& pattern, const std::string& replacement) {
  EXPECT_GT(RE2::GlobalReplace(&input, pattern, replacement), 0) << pattern;
  return input;
}

Json read(const std::string& content) { return render::read_manifests({{"job.yaml", content}}, "default").at(0).value; }

std::string complaint(const std::string& content) {
  return refusal([&] { read(content); });
}

TEST(Manifest, ReadsTheSameHoweverItWasSaved) {
  const std::string job = kJob;
  const Json clean = read(job);
  EXPECT_EQ(clean["spec"]["trainer"]["args"][0], "one\ntwo\n");
  for (const std::string& variant :
       {"\xEF\xBB\xBF" + job, replaced(job, "\n", "\r\n"), "# a comment\n---\n---\n" + job + "...\n---\n# the end",
        "---\n\xEF\xBB\xBF" + job, replaced(job, "numNodes: 2", "<<: {numNodes: 2}\n    image:"), dump(clean),
        clean.dump(1, '\t'), dump({{"kind", "List"}, {"items", {clean}}})}) {
    EXPECT_EQ(read(variant), clean) << variant;
  }
}

TEST(Yaml, AppliesAliasesAndMergeKeys) {
  EXPECT_EQ(yaml("{a: &a {x: 1, y: 1}, b: &b {y: 2, z: 2}, c: {x: 3, <<: [*a, *b]}}")["c"],
            (Json{{"x", 3}, {"y", 1}, {"z", 2}}));
}

TEST(Yaml, TypesScalarsAsKubectlDoes) {
  EXPECT_EQ(yaml("[yes, 'no', Y, 0644, 0x10, 1_000, 1e3, ~, !!str 5, 500m, 1.2.3]"),
            (Json{true, "no", "Y", 420, 16, 1000, 1000.0, nullptr, "5", "500m", "1.2.3"}));
  EXPECT_EQ(yaml(R"({"a": "\ud83d\ude00 \\ud83d"})")["a"], "😀 \\ud83d");
}

TEST(Yaml, WritesWhatItReadsBack) {
  EXPECT_TRUE(rc::check([] {
    const auto word = rc::gen::element<std::string>("1", "true", "no", "null", "~", "0x1f", "1e3", ": ", "#", "\n", "é",
                                                    "a", " ", "-", "'", "\"", "<<");
    std::string value;
    for (const auto& part : *rc::gen::resize(4, rc::gen::container<std::vector<std::string>>(word))) value += part;
    const Json document = {{"text", value}, {"list", Json::array({value, 1, true, nullptr, Json::object()})}};
    RC_ASSERT(dump(yaml(render::write_yaml(document))) == dump(document));
  }));
}

TEST(Yaml, RefusesWhatTheParserWouldLoopOnOrMisread) {
  std::string bomb = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n";
  for (int i = 1; i < 12; ++i)
    bomb += fmt::format("a{0}: &a{0} [*a{1}, *a{1}, *a{1}, *a{1}, *a{1}, *a{1}]\n", i, i - 1);
  const std::vector<std::pair<std::string, std::string>> cases = {
      {",", "job.yaml:1: unexpected text"},
      {"\"a\", b", "job.yaml:1"},
      {"a: \"abc\nb: 1\n", "a quote is never closed"},
      {"a: 1\nb:\n  c: 1\n  c: 2\n", "job.yaml:4: b.c: this key is given twice"},
      {"&a [*a]", "part of"},
      {bomb, "aliases expanded"},
      {std::string(100'000, '['), "job.yaml:1"},
      {std::string(65, '[') + std::string(65, ']'), "more than 64 levels"},
      {"a: 1\n# \xff\n", "job.yaml:2: not UTF-8"},
      {R"(a: "\_")", "not UTF-8"},
      {"a: {{ name }}", "template"},
      {std::string((3 << 20) + 1, ' '), "larger than the limit"},
      {"# nothing\n", "no objects"},
      {"just words", "must be a map"}};
  for (const auto& [input, message] : cases) EXPECT_THAT(complaint(input), HasSubstr(message)) << input.substr(0, 40);
}

TEST(Manifest, NamesFileLineAndFieldOfEveryFault) {
  EXPECT_EQ(complaint(replaced(kJob, "numNodes", "numNode")),
            "job.yaml:9: TrainJob train: spec.trainer.numNode: unknown field; did you mean \"numNodes\"?");
  EXPECT_THAT(
      complaint(replaced(replaced(kJob, ": 2", ": two"), "name: plain", "kind: Nonsense")),
      AllOf(HasSubstr("job.yaml:9: TrainJob train: spec.trainer.numNodes: must be a whole number, not a string"),
            HasSubstr(
                "job.yaml:7: TrainJob train: spec.runtimeRef.kind: \"Nonsense\" is not supported; allowed: Cluster"),
            HasSubstr("job.yaml:6: TrainJob train: spec.runtimeRef.name: is required")));
  EXPECT_THAT(complaint(replaced(kJob, "kind: TrainJob", "kind: Trainjob")), HasSubstr("did you mean \"TrainJob\""));
  EXPECT_THAT(complaint(replaced(kJob, "numNodes: 2", "env: [{name: A, value: 1}]")), HasSubstr("put it in quotes"));
  EXPECT_THAT(complaint(replaced(kJob, ": 2", ": 18446744073709551615")),
              HasSubstr("numNodes: must be a whole number from 0"));
  EXPECT_THAT(complaint(replaced(kJob, "name: train\n", "name: 1train\n")), HasSubstr("metadata.name"));
  EXPECT_THAT(complaint(std::string(kJob) + "---\n" + kJob),
              HasSubstr("job.yaml:18: TrainJob train: metadata.name: this object is given twice"));
}

TEST(Manifest, AnErrorDoesNotRepeatASecretsValue) {
  EXPECT_THAT(complaint("{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {pin: 987654}}"),
              AllOf(HasSubstr("stringData.pin"), Not(HasSubstr("987654"))));
}

}  // namespace
}  // namespace trainledger::test
