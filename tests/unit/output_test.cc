#include <fmt/core.h>
#include <gmock/gmock.h>
#include <cmath>
#include "services/model/mask.h"
#include "services/output/event_file.h"
#include "services/output/long_lines.h"
#include "services/output/patterns.h"
#include "services/output/reader.h"
#include "tests/support/event_record.h"

namespace trainledger::output {
namespace {

// The points of all samples, as "name=value@step", with "; " between samples.
std::string points_of(std::string_view lines, const OutputReader::Rules& rules = {}) {
  std::vector<std::string> samples;
  for (const Sample& sample : OutputReader(rules).read(lines)) {
    std::vector<std::string> points;
    for (const auto& [name, value] : sample.metrics) {
      if (name != "epoch")
        points.push_back(fmt::format("{}={}{}", name, value, sample.step ? fmt::format("@{}", *sample.step) : ""));
    }
    if (!points.empty()) samples.push_back(join(points, " "));
  }
  return join(samples, "; ");
}

void expect_points(const std::vector<std::pair<std::string, std::string>>& cases) {
  for (const auto& [lines, expected] : cases) EXPECT_EQ(points_of(lines), expected) << lines;
}

TEST(OutputReader, KeepsNumbersAsTheyWereWritten) {
  expect_points({{"a=-2.5e-05 b=3E-1, c=4.1e+30; d=5.e-3 (e=nan) f=-inf train/loss = 0.5.",
                  "a=-2.5e-05 b=3E-1 c=4.1e+30 d=5.e-3 e=nan f=-inf train/loss=0.5"},
                 {R"({"loss": NaN, "top": -Infinity, "lr": 1e-3, "quoted": "0.5", "name": "x"})",
                  "loss=NaN lr=1e-3 quoted=0.5 top=-Infinity"},
                 {"\x1b[32mloss=1\x1b[0m \xff", "loss=1"},
                 {"loss: 1,234.5, acc: 91.5%, reward: 1.2k, mem: 3GB", "acc=91.5 loss=1234.5 mem=3 reward=1200"},

                 {"loss: tensor(0.31, device='cuda:0') acc=np.float64(0.5)", "acc=0.5 loss=0.31"},
                 {"step 1 took: 1m 2s, wait: 500ms\nstep 2 wait: 1.5s", "wait=500@1; wait=1500@2"},
                 {"Accuracy: 45/50 (90%)", "Accuracy=0.9"},
                 {"loss=3\rloss=2\r\nhello\nloss=1", "loss=3; loss=2; loss=1"}});
}

TEST(OutputReader, SeesTheBarThatAWarningInterrupts) {
  EXPECT_EQ(points_of("\r  0%|   | 0/36 [00:00<?, ?it/s]/lib/loader.py:759: UserWarning: no accelerator, workers=2\n"
                      "  start(loader, retries=3)\n\r    \r{'loss': '0.69', 'epoch': '0.25'}\n"
                      "\r  8%|#  | 3/36 [00:00<00:00, 35.66it/s]"),
            "loss=0.69@3");
}

TEST(OutputReader, IgnoresWhatIsNoMeasurement) {
  for (const char* lines :
       {"", "model=gpt2", "version=1.2", "--lr=3", "http://host/?page=2", "DB_PASSWORD=1234",
        "API key: 1234\nAPI key: 5678", "{broken", "rank=0 port=8080 pid=7", "saved ckpt/epoch=1-val_loss=0.42.pt",
        "12/30 10:00:01 run.py:12 ready on 10.0.0.1:80", "\rMap: 100%|####| 8/8 [00:00<00:00, 41 examples/s]",
        "loaded shard 3\nloaded shard 4",
        "Traceback (most recent call last):\n  File \"a\"\n    loss = 5\nOSError: loss: 3\n  n: 1"}) {
    EXPECT_EQ(points_of(lines), "") << lines;
    for (const Sample& sample : OutputReader().read(lines)) EXPECT_THAT(sample.settings, testing::IsEmpty()) << lines;
  }
}

TEST(OutputReader, PlacesALineByItsStepAndTotal) {
  for (const char* line :
       {"step=30 total_steps=120 loss=1", "step=30/120 loss=1", R"({"global_step": 30, "max_steps": 120, "loss": 1})",
        "INFO 10:00:01 | iteration   30/  120 | loss 1", "Step 30 of 120, loss is 1",
        "max_steps: 120\nStep 30\n  loss: 1"}) {
    EXPECT_EQ(OutputReader().read(line).back(),
              (Sample{.step = 30, .percentage = 25, .metrics = {{"loss", "1"}}, .total_steps = 120}))
        << line;
  }
  expect_points({{"[7]\ttrain-auc:0.5", "train-auc=0.5@7"},
                 {"Training loss at step 200: 0.53", "Training loss=0.53@200"},
                 {"step=5, return=[17.]", "return=17.@5"},
                 {"{'loss': 1, 'step/max_steps': '10/100'}", "loss=1@10"},
                 {" 7: 2.5, 2.4 avg loss, 4.1 seconds", "avg loss=2.4@7"},
                 {"Epoch 1/2\nBatch 3 of 9\nloss: 1", "loss=1"},
                 {"[2/5][10/100] loss: 1", "loss=1@110"},
                 {"[step=5/9,epoch=0]\n  loss=1", "loss=1@5"},
                 {"step 5\nloss: 1\nloss: 2", "loss=1@5; loss=2"}});
}

TEST(OutputReader, KeepsTrainingAndValidationApart) {
  expect_points({{"train loss=0.41 | val loss=0.62", "train loss=0.41 val loss=0.62"},
                 {"loss 1 acc 0.5 | valid loss 2 acc 0.4 lr 0.1", "acc=0.5 loss=1 lr=0.1 val acc=0.4 valid loss=2"},
                 {"train_loss=1 acc=0.5 val_loss=2 acc=0.4", "acc=0.5 train_loss=1 val acc=0.4 val_loss=2"},
                 {"{'train': {'loss': 1}, 'test': {'loss': 2}}", "loss=1 test loss=2"},
                 {"Test: [1/2] acc 0.5\n * acc 0.4", "test acc=0.5; test acc=0.4"},
                 {"Validation:\nloss: 2\nloss: 1", "val loss=2; loss=1"},
                 {"Epoch 1/1\n4/4 [====] - loss: 1\n2/2 [====] - loss: 2", "loss=1@4; eval loss=2@4"}});
}

TEST(OutputReader, GivesEachReadingOfABarOnce) {
  const auto bar = [](int done, const char* values) {
    return fmt::format("\r 50%|##  | {}/8 [00:01<00:01, 2.00it/s{}]", done, values);
  };
  expect_points(
      {{bar(1, ", loss=3") + bar(1, ", loss=3") + bar(2, ", loss=3") + bar(2, ", loss=2"), "loss=3@1; loss=2@2"},
       {bar(0, ", loss=3") + bar(0, ", loss=2") + bar(0, ", loss=1"), "loss=3@0; loss=2@1; loss=1@2"},
       {bar(1, ", loss=3, lr=1") + bar(2, ", loss=2, lr=1"), "loss=3@1 lr=1@1; loss=2@2 lr=1@2"},
       {bar(8, ", loss=3") + bar(0, "") + bar(1, ", loss=3"), "loss=3@8; loss=3@9"},
       {bar(3, "") + "\r{'loss': 1}\n" + bar(4, ""), "loss=1@4"}});
}

TEST(OutputReader, ReadsColumnsUnderTheirHeading) {
  expect_points({{"epoch   train_loss   accuracy   time\n0   0.5   0.75   00:05\n1   0.4   nan   00:05",
                  "accuracy=0.75 train_loss=0.5; accuracy=nan train_loss=0.4"},
                 {"step,loss\n1,100\n2,0.5", "loss=100@1; loss=0.5@2"},
                 {"|    ep_rew_mean | 21.5 |", "ep_rew_mean=21.5"}});
}

TEST(OutputReader, ASettingIsNoPointUnlessItChanges) {
  expect_points({{"Namespace(lr=0.1, seed=3)\nlr: 0.1\nstep=1 lr=0.01 loss=1", "loss=1@1 lr=0.01@1"},
                 {"step=1 batch_size=8\nstep=2 batch_size=8", ""},
                 {"step=1 batch_size=8\nstep=2 batch_size=16", "batch_size=8@1; batch_size=16@2"},
                 {"[de] words: 3\n[en] words: 4", ""},
                 {"[Warning] gain: 1.5\n[Warning] gain: 2.5", ""},
                 {"queue depth: 3\nqueue depth: 4", "queue depth=3; queue depth=4"}});
  EXPECT_EQ(OutputReader().read("Namespace(lr=0.1, seed=3)").at(0).settings, (StringMap{{"lr", "0.1"}, {"seed", "3"}}));
}

TEST(OutputReader, AJobsOwnPatternsComeFirst) {
  EXPECT_EQ(points_of("~ 4 ~ 0.5 loss: 9\nloss: 1", {.patterns = R"(~ (?P<step>\d+) ~ (?P<cost>\S+))"}),
            "cost=0.5@4; loss=1");
  EXPECT_EQ(points_of("a->1 b->2", {.patterns = "(\n(\\w+)->(\\S+)"}), "a=1 b=2");
}

TEST(OutputReader, MarksAnObjectiveThatATrialsFilterDoesNotFind) {
  const auto samples = OutputReader({MeasureRule{.objective = "loss"}}).read("loss: 3\nloss=2\n{\"loss\": 1}");
  ASSERT_EQ(samples.size(), 3);
  EXPECT_TRUE(samples[0].inferred && !samples[1].inferred && !samples[2].inferred);
  EXPECT_EQ(points_of("loss: 3", {MeasureRule{.objective = "loss", .filters = {"(x)->(.*)"}}}), "");
}

TEST(OutputReader, LimitsTheNamesButNeverLosesTheLoss) {
  std::string lines;
  for (size_t i = 0; i < 3 * kMaxNames; ++i) lines += fmt::format("name{}=1\n", i);
  const auto samples = OutputReader().read(lines + "loss=1");
  EXPECT_EQ(samples.size(), kMaxNames + 1);
  EXPECT_TRUE(samples.back().metrics.contains("loss"));
}

TEST(OutputReader, ThinningKeepsTheNewestValuesAndTheObjective) {
  auto samples = OutputReader().read("step=1 a=1 b=1\nstep=2 loss=5\nstep=3 a=2");
  thin_samples(samples, "loss");
  EXPECT_THAT(samples, testing::ElementsAre(Sample{.step = 2, .metrics = {{"loss", "5"}}},
                                            Sample{.step = 3, .metrics = {{"a", "2"}, {"b", "1"}}}));
}

TEST(LongLine, IsNeverCutWithinASecret) {
  for (const char* unit : {"HF_TOKEN=hunter2 ", "a --password hunter2 b ", "x, api_key = hunter2, y "}) {
    std::string line;
    while (line.size() < 400) line += unit;
    for (size_t size = 200; size < 300; ++size) {
      const size_t cut = safe_cut(line.substr(0, size));
      EXPECT_EQ(mask_text(line.substr(0, cut)) + mask_text(line.substr(cut)), mask_text(line)) << unit << size;
    }
  }
}

TEST(Cause, IsTheExceptionThatEndedTheProgram) {
  const auto raised = [](const char* where, const char* exception) {
    return fmt::format(
        "Traceback (most recent call last):\n  File \"train.py\", line 7, in {}\n    f()\n"
        "  File \"/lib/python3.11/x.py\", line 1, in f\n{}\n",
        where, exception);
  };
  const std::string oom = "RuntimeError: CUDA out of memory.";
  struct Case {
    std::string lines;
    int64_t exit_code;
    std::string cause, pattern;
  };
  for (const Case& one : std::vector<Case>{
           {"NCCL WARN NET/IB: no device\n" + raised("<module>", "KeyError: 'a'"), 1, "KeyError: 'a' (train.py:7)", ""},
           {raised("retry", oom.c_str()) + raised("<module>", "KeyError: 'a'"), 1, "KeyError: 'a' (train.py:7)", ""},
           {raised("retry", oom.c_str()) + "step=1 loss=2\n", 137, "", ""},
           {raised("<module>", oom.c_str()) + "Exception ignored in: x\n" + raised("__del__", "OSError"), 1,
            oom + " (train.py:7)", "cuda-out-of-memory"},
           {raised("load", "OSError: No space left on device") +
                "\nDuring handling of the above exception, another exception occurred:\n\n" +
                raised("<module>", "ValueError: closed"),
            1, "ValueError: closed; OSError: No space left on device (train.py:7)", "disk-full"},
           {"  File \"train.py\", line 2\n    def\n       ^\nSyntaxError: invalid syntax\n", 1,
            "SyntaxError: invalid syntax (train.py:2)", ""},
           {"usage: train.py\ntrain.py: error: unrecognized arguments: -x\n", 2,
            "train.py: error: unrecognized arguments: -x", ""},
           {raised("<module>", "ValueError: HF_TOKEN=abc"), 1, "ValueError: HF_TOKEN=*** (train.py:7)", ""},
           {"needs two GPUs\n", 1, "its last line was: needs two GPUs", ""},
           {"\r 5%|#  | 1/20 [00:04<00:07, 2it/s]run.sh: line 9: 41 Killed\n", 137, "run.sh: line 9: 41 Killed",
            "worker-killed"},
           {"loading\n", 137, "", ""}}) {
    const OutputSaved saved = FailurePatterns().saved_output("pod", "node", one.lines, one.exit_code);
    EXPECT_EQ(saved.cause, one.cause) << one.lines;
    EXPECT_EQ(saved.match.value_or(PatternMatch{}).name, one.pattern) << one.lines;
  }
}

TEST(EventFile, GivesScalarsAndPassesOverADamagedRecord) {
  const auto counted = [](char key, const std::string& bytes) {
    return std::string{key, static_cast<char>(bytes.size())} + bytes;
  };
  const auto scalar = [&](char step, float value) {
    return test::event_record(
        std::string{'\x10', step} +
        counted('\x2a', counted('\x0a', counted('\x0a', "loss") + '\x15' + test::bytes_of(value))));
  };
  std::string damaged = scalar(2, 9);
  damaged.back() = static_cast<char>(damaged.back() + 1);
  const std::string file = scalar(1, 0.1F) + damaged + test::event_record(std::string(2 << 20, 'x')) + scalar(3, NAN);
  EventFileReader reader;
  std::vector<Scalar> scalars;
  for (size_t at = 0; at < file.size(); at += 13) reader.read(std::string_view(file).substr(at, 13), scalars);
  EXPECT_EQ(points_of(scalar_lines(scalars), {.of_tensorboard = true}), "loss=0.1@1; loss=nan@3");
  reader.read("this is not the length of a record", scalars);
  EXPECT_TRUE(reader.is_damaged());
}

}  // namespace
}  // namespace trainledger::output
