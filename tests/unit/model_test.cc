#include <gmock/gmock.h>

#include "services/codec/objects.h"
#include "services/json/mask.h"
#include "services/json/quantity.h"
#include "services/json/reading.h"
#include "services/json/utf8.h"
#include "services/model/mask.h"
#include "services/model/sample.h"
#include "services/model/selector.h"
#include "services/model/strings.h"
#include "tests/support/fixtures.h"

namespace trainledger::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

TEST(Time, ReadsOffsetsAndFractions) {
  EXPECT_EQ(parse_time("2026-01-01T00:00:00Z"), kStart);
  EXPECT_EQ(parse_time("2026-01-01T05:30:00.782050+05:30"), kStart + 782);
  EXPECT_EQ(parse_time("2025-12-31T23:30:00.5-00:30"), kStart + 500);
  EXPECT_EQ(format_time(kStart + 61'007), "2026-01-01T00:01:01.007Z");
  for (const char* bad : {"", "2026-02-30T00:00:00Z", "2026-01-01T24:00:00Z", "2026-01-01T00:00:00", "2026-01-01",
                          "2026-01-01T00:00:00.Z", "2026-01-01T00:00:00.5", "2026-01-01T00:00:00+30:00",
                          "2026-01-01T00:00:00Z ", "2026-01-01 00:00:00Z"}) {
    EXPECT_FALSE(parse_time(bad)) << bad;
  }
}

TEST(Time, ReadsDurations) {
  EXPECT_EQ(parse_duration("1h30m"), 90 * kMinute);
  EXPECT_EQ(parse_duration("2.5"), 2500);
  EXPECT_EQ(parse_duration("250ms"), 250);
  for (const char* bad : {"", "m", "-1s", "5 minutes"}) EXPECT_FALSE(parse_duration(bad)) << bad;
}

TEST(Quantity, IsExactInThousandths) {
  const std::map<std::string, int64_t> cases = {{"2", 2000},       {"2500m", 2500},    {"0.1", 100},
                                                {".5", 500},       {"1Ki", 1'024'000}, {"1.5Gi", 1'610'612'736'000},
                                                {"1k", 1'000'000}, {"1e3", 1'000'000}, {"1u", 1},
                                                {"0", 0}};
  for (const auto& [input, millis] : cases) EXPECT_EQ(parse_quantity(input), millis) << input;
  for (const char* bad : {"", "Gi", "1GB", "-1", "1 Gi", "9Ei", "1e99"}) EXPECT_FALSE(parse_quantity(bad)) << bad;
  EXPECT_EQ(format_quantity(1'610'612'736'000), "1536Mi");
  EXPECT_EQ(format_quantity(8500), "8500m");
}

TEST(Quantity, APodHoldsItsContainersOrItsLargestInitContainer) {
  const auto cpu = [](const char* spec) { return requested_by_pod(yaml(spec), "cpu"); };
  EXPECT_EQ(cpu("containers: [{resources: {requests: {cpu: 1}, limits: {cpu: 4}}}, {resources: {limits: {cpu: 2}}}]"),
            3000);
  EXPECT_EQ(
      cpu("{initContainers: [{resources: {requests: {cpu: 8}}}], containers: [{resources: {requests: {cpu: 1}}}]}"),
      8000);
  EXPECT_EQ(cpu("{initContainers: [{restartPolicy: Always, resources: {requests: {cpu: 1}}}], containers: [{resources: "
                "{requests: {cpu: 1}}}]}"),
            2000);
}

TEST(Selector, HasKubernetesMeaning) {
  const StringMap labels = {{"team", "vision"}, {"example.com/tier", "gold"}};
  for (const char* match : {"", "team=vision", "team==vision, example.com/tier", "team in (a, vision)", "!owner",
                            "owner!=x", "owner notin (x)"}) {
    EXPECT_TRUE(Selector(match).matches(labels)) << match;
  }
  for (const char* miss :
       {"team=", "team!=vision", "team notin (vision)", "owner", "!team", "team=vision,owner in (x)"}) {
    EXPECT_FALSE(Selector(miss).matches(labels)) << miss;
  }
  EXPECT_THAT(refusal([] { Selector("team in vision"); }), HasSubstr("cannot read \"team in vision\""));
}

Sample report_in(std::string_view status) { return codec::sample_from_report(text_of(yaml(status))); }

TEST(Report, RoundsFractionsAndNamesEachBadField) {
  const Sample sample = report_in(
      "{progressPercentage: 39.6, metrics: [{name: loss, value: nan}], lastUpdatedTime: '2026-01-01T00:00:00+00:00'}");
  EXPECT_EQ(sample, (Sample{.time = kStart, .percentage = 40, .metrics = {{"loss", "nan"}}}));
  EXPECT_THAT(refusal([] { report_in("{progressPercentage: 101, metrics: [{name: loss, value: 1}]}"); }),
              AllOf(HasSubstr("progressPercentage"), HasSubstr("lastUpdatedTime"), HasSubstr("metrics[0].value")));
}

TEST(Mask, KnowsSecretNamesFromTrainingWords) {
  for (const char* name : {"HF_TOKEN", "apiKey", "WANDB_API_KEY", "AWS_SECRET_ACCESS_KEY", "db-password", "--token",
                           "SECRET_SAUCE", "DB_PASS"}) {
    EXPECT_TRUE(looks_secret(name)) << name;
  }
  for (const char* name : {"TOKENIZERS_PARALLELISM", "max_tokens", "eos_token_id", "loss_per_token", "TOKEN_FILE",
                           "key", "PWD", "bypass"}) {
    EXPECT_FALSE(looks_secret(name)) << name;
  }
}

TEST(Mask, HidesValuesAndLeavesTheRest) {
  EXPECT_EQ(mask_text("export HF_TOKEN=abc; run --api-key xyz --lr 3\n{\"password\": \"a b\"} at s3://me:pw@host\n"),
            "export HF_TOKEN=***; run --api-key *** --lr 3\n{\"password\": \"***\"} at s3://me:***@host\n");
  EXPECT_EQ(masked(yaml("{env: [{name: MY_TOKEN, value: a}, {name: LR, value: b}], args: [--password, c, --lr, d], "
                        "data: {api_key: e, f: g}}")),
            yaml("{env: [{name: MY_TOKEN, value: '***'}, {name: LR, value: b}], args: [--password, '***', --lr, d], "
                 "data: {api_key: '***', f: g}}"));
}

TEST(Json, RefusesDeepNestingButNotBracketsInText) {
  EXPECT_THAT(refusal([] { parse_json(std::string(100'000, '['), "the body"); }), HasSubstr("the body is nested"));
  EXPECT_EQ(parse_json("\"\\\"" + std::string(1000, '[') + "\"", "the body"), "\"" + std::string(1000, '['));
  EXPECT_THAT(refusal([] { parse_json("\"\xff\"", "the body"); }), HasSubstr("UTF-8"));
}

TEST(Json, ReadsWhatNlohmannReadsAndHasOneDepthLimit) {
  for (const char* input :
       {R"({"b": [1, -1, 1.5, 1e3, 18446744073709551615, null, true], "a": "\u0000\ud83d\ude00", "a": {}})",
        "123456789012345678901234567890", "\xEF\xBB\xBF{}", " 7 "})
    EXPECT_EQ(dump(parse_json(input, "the body")), dump(Json::parse(input)));
  const auto nested = [](size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  EXPECT_EQ(refusal([&] { parse_json(nested(128), "the body"); }), "");
  EXPECT_THAT(refusal([&] { parse_json(nested(129), "the body"); }), HasSubstr("more than 128 levels"));
  EXPECT_EQ(
      dump(parse_api_json(R"({"metadata": {"managedFields": [], "name": "a"}, "data": {"managedFields": ""}})", "it")),
      R"({"data":{"managedFields":""},"metadata":{"name":"a"}})");
}

TEST(Strings, CutBetweenCharactersAndLines) {
  EXPECT_EQ(shorten("ééééé", 8), "éé...");
  EXPECT_EQ(last_lines("a\nb\nc\n", 2), "b\nc\n");
  EXPECT_EQ(last_lines("a\nb", 1), "b");
  EXPECT_EQ(last_lines("a\n", 5), "a\n");
}

}  // namespace
}  // namespace trainledger::test
