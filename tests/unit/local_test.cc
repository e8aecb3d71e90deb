#include <gmock/gmock.h>

#include "services/local/directory.h"
#include "services/local/output.h"
#include "services/local/rewriter.h"
#include "services/model/arguments.h"
#include "services/render/render.h"
#include "tests/support/fixtures.h"

namespace trainledger::test {
namespace {

TEST(Rewriter, ChangesHostsPortsAndMountsAndNothingThatOnlyLooksLikeThem) {
  const local::Rewriter rewriter(render::render_job(train_job(), runtime("plain"))[0], {{29500, 12345}},
                                 {{"/data", "/a"}, {"/data/sub", "/b"}});
  EXPECT_EQ(rewriter.rewrite("tcp://train-node-0-1.train.default.svc.cluster.local:29500/x"),
            "tcp://127.0.0.1:12345/x");
  EXPECT_EQ(rewriter.rewrite("29500", "PET_MASTER_PORT"), "12345");
  EXPECT_EQ(rewriter.rewrite("--port=29500 --steps 29500 elsewhere:29500"),
            "--port=12345 --steps 29500 elsewhere:29500");
  EXPECT_EQ(rewriter.rewrite("29500", "--steps"), "29500");
  EXPECT_EQ(rewriter.rewrite("cat /data/x '/data/sub/y' /database ./data /data"),
            "cat /a/x '/b/y' /database ./data /a");
  EXPECT_EQ(rewriter.rewrite("other-node-0-0.other é"), "other-node-0-0.other é");
}

TEST(Variables, ExpandAsInKubernetes) {
  EXPECT_EQ(expand_variables("$(A) $$(A) $(B) $A $$ $(", {{"A", "$(A)x"}}), "$(A)x $(A) $(B) $A $ $(");
}

TEST(Output, HoldsBackAPartialLineAndDropsTheOldest) {
  const TemporaryDirectory directory;
  const std::string path = directory / "output";
  local::OutputWriter writer(path, local::kOutputSegments, /*segment_bytes=*/4);
  writer.append("one\ntw");
  EXPECT_EQ(local::read_output(path, 0, 100, /*finished=*/false).bytes, "one\n");
  EXPECT_EQ(local::read_output(path, 0, 100, /*finished=*/true).bytes, "one\ntw");
  writer.append("o\nthree\n");
  const local::OutputSlice page = local::read_output(path, 4, 6, /*finished=*/true);
  EXPECT_EQ(std::tuple(page.bytes, page.end, page.more), std::tuple("two\n", 8, true));
  for (const char* line : {"four\n", "five\n", "six\n", "seven\n"}) writer.append(line);
  EXPECT_EQ(local::read_output(path, 0, 100, /*finished=*/true).bytes, "four\nfive\nsix\nseven\n");
  EXPECT_EQ(local::read_output(path, local::tail_offset(path, 2, 100), 100, /*finished=*/true).bytes, "six\nseven\n");
}

TEST(Directory, APodTokenNamesItsJobAndCannotBeMadeElsewhere) {
  const TemporaryDirectory here, elsewhere;
  const std::string token = local::Directory(here / "d").pod_token("ns", "train", "uid");
  EXPECT_EQ(local::Directory(here / "d").owner_of(token)->name, "train");
  EXPECT_FALSE(local::Directory(here / "d").owner_of("ns.other" + token.substr(8)));
  EXPECT_FALSE(local::Directory(elsewhere / "d").owner_of(token));
}

TEST(Directory, KeepsASecretsBytesForItsOwnerAlone) {
  const TemporaryDirectory root;
  const local::Directory directory(root / "d");
  const StringMap values = {{"binary", std::string("\xff\0a", 3)}, {"empty", ""}};
  directory.save_secret("ns", "hub", values);
  EXPECT_EQ(directory.secret("ns", "hub"), values);
  EXPECT_EQ(std::filesystem::status(root / "d/secrets/ns/hub").permissions(), std::filesystem::perms(0600));
  EXPECT_THAT(refusal([] { local::decoded_values(yaml("{kind: Secret, data: {a: plain-text}}")); }),
              testing::HasSubstr("data.a: must be base64"));
}

}  // namespace
}  // namespace trainledger::test
