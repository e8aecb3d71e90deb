#include "services/output/process_reader.h"

#include <fmt/core.h>
#include <algorithm>
#include <span>
#include <utility>
#include "services/model/strings.h"

namespace trainledger::output {
namespace {

// An exception's message and a launcher's summary follow a traceback, and are full of numbers.
constexpr int kQuietLines = 60;
constexpr size_t kLongestHeading = 4;

// A fraction such as 9838/10000 stands for its quotient. A curve stays in the unit in which it began.
std::string value_text(const Token& value, double unit) {
  if (value.unit != 0 && value.unit != unit)
    return fmt::format("{:.6g}", parse_number(number_text(value)).value_or(0) * value.unit / unit);
  if (value.kind != Token::kFraction) return number_text(value);
  const Count count = count_in(value).value_or(Count{});
  return fmt::format("{:.6g}",
                     static_cast<double>(count.done) / static_cast<double>(std::max<int64_t>(count.total, 1)));
}

uint64_t wording_of(const std::vector<Token>& tokens) {
  constexpr size_t kTokensCompared = 64;
  uint64_t wording = 1;
  for (const Token& token : std::span(tokens).first(std::min(tokens.size(), kTokensCompared))) {
    // One with a digit may be a time or a file.
    if (token.kind == Token::kWord && token.text.find_first_of("0123456789") == std::string_view::npos)
      wording += stable_hash(token.text);
  }
  return wording;
}

// Seconds since the epoch, under a name such as "time".
bool is_a_time(const Name& name, const Token& value) {
  constexpr size_t kDigits = 10;
  return std::min(value.text.find('.'), value.text.size()) >= kDigits && contains(lower(name.name), "time") &&
         !contains(name.name, "step");
}

}  // namespace

bool ProcessReader::is_noise(std::string_view text, const Line& line) {
  const bool is_indented = text.front() == ' ' || text.front() == '\t';
  const bool is_source = std::exchange(skips_source_, line.is_diagnostic) && !line.is_bar && !line.step;
  const bool was_in_traceback = in_traceback_ && !line.is_bar;
  in_traceback_ = line.begins_traceback || (in_traceback_ && (is_indented || line.is_bar));
  if (was_in_traceback) quiet_lines_ = kQuietLines;
  return was_in_traceback || line.is_diagnostic || (is_source && is_indented);
}

ProcessReader::Use ProcessReader::use_of(const Reading& reading, const Surroundings& around) const {
  const Name& name = *reading.name;
  if (name.secret && reading.value.whole) return Use::kNone;
  if (reading.value.kind == Token::kFraction && name.role != Role::kMeasure) return Use::kNone;
  const bool is_among_results = around.is_placed || around.has_measure;
  if (name.role == Role::kMeasure) return Use::kPoint;
  if (name.role == Role::kTotalSteps || name.role == Role::kTotalEpochs)
    return around.is_placed ? Use::kNone : Use::kSetting;
  if (reading.form == Reading::kArgument && !around.has_measure) return Use::kSetting;
  if (around.lists_settings && !is_among_results) return Use::kSetting;
  if (name.role == Role::kRate) return is_among_results || training_ ? Use::kPoint : Use::kSetting;
  if (name.curve) return Use::kPoint;
  if (name.role == Role::kConstant) return Use::kHeld;
  return is_among_results || reading.form == Reading::kAssigned ? Use::kPoint : Use::kHeld;
}

// A bar shows its last values again at each redraw.
void ProcessReader::drop_redrawn(Line& line) {
  const auto is_new = [&](const Reading& reading) {
    return reading.name->shown_in != redraws_ || reading.name->shown != reading.value.text;
  };
  // One value may stay the same in a new reading of them all. In Lightning's bar each has a rhythm of its own.
  const bool is_new_step = !line.has_version && std::ranges::any_of(line.readings, [&](const Reading& reading) {
    return is_new(reading) && !reading.name->per_epoch && reading.name->shown_in == redraws_;
  });
  std::erase_if(line.readings, [&](const Reading& reading) {
    const bool stays = is_new(reading) || (is_new_step && !reading.name->per_epoch);
    reading.name->shown = reading.value.text;
    reading.name->shown_in = redraws_ + 1;
    return !stays;
  });
  ++redraws_;
}

// Gives each of a bar's readings a step of its own.
void ProcessReader::settle_step(const Line& line, Sample& sample) {
  if (!sample.step) return;
  if (line.is_bar && pace_.is_on_bar() && std::ranges::any_of(line.readings, [](const Reading& reading) {
        return !reading.name->per_epoch && reading.name->last_step;
      })) {
    // Between its updates, tqdm redraws new values with an old count.
    if (std::exchange(bar_step_, sample.step) != sample.step) {
      redraws_within_step_ = redraws_within_step_ || sample.step < last_bar_step_;
    } else if (!redraws_within_step_ && !line.has_version && line.counter->done < line.counter->total) {
      sample.step = *last_bar_step_ + 1;
    }
    last_bar_step_ = sample.step;
  } else if (line.is_bar && pace_.is_on_bar() && !line.readings.empty() && !bar_step_) {
    bar_step_ = last_bar_step_ = sample.step;
  }
}

void ProcessReader::take_readings(Scratch& scratch, const Surroundings& around, Sample& sample,
                                  std::vector<Sample>& samples) {
  const Line& line = scratch.line;
  const bool step_may_be_stale = pace_.is_borrowed() || line.step_is_plural || (line.index && !line.step);
  const std::optional<int64_t> step = sample.step;
  Split last_split = Split::kNone;
  for (const Reading& reading : line.readings) {
    Name& name = *reading.name;
    if (name.role == Role::kPercentage) continue;
    Use use = use_of(reading, around);
    if (use == Use::kNone || (!name.used && scratch.names_used >= kMaxNames && name.name != "loss")) continue;
    if (name.unit == 0) name.unit = reading.value.unit;
    std::string value = value_text(reading.value, name.unit);
    if (value.size() > kMaxMetricTextBytes || is_a_time(name, reading.value)) continue;
    scratch.names_used += std::exchange(name.used, true) ? 0 : 1;

    Split split = reading.split == Split::kNone ? announced_ : reading.split;
    if (name.split != Split::kNone) last_split = name.split;
    // In "train_loss=1 acc=0.5 val_loss=2 acc=0.4" the second accuracy is the validation's.
    if (is_held_out(last_split) && sample.metrics.contains(name.name)) split = last_split;
    const bool is_prefixed = is_held_out(split) && name.split == Split::kNone && name.role != Role::kRate &&
                             name.name.size() + prefix_of(split).size() <= kMaxMetricTextBytes;
    std::string full_name = is_prefixed ? std::string(prefix_of(split)) + name.name : name.name;

    const uint64_t wording = use == Use::kHeld && !around.is_placed ? wording_of(scratch.tokens) : 0;
    const bool repeats = use == Use::kHeld && !name.held.empty() && wording == name.held_wording;
    // "Num examples" stands by itself before the training and before each evaluation.
    const bool is_among_results = around.is_placed || around.has_measure;
    if (repeats &&
        (name.role == Role::kConstant ? value != name.held && is_among_results : value != name.held || training_)) {
      if (name.held_in_place == around.is_placed)
        samples.push_back({.step = name.held_step, .metrics = {{full_name, name.held}}, .evaluation = true});
      use = Use::kPoint;
    } else if (use == Use::kHeld) {
      if (name.held == value) continue;
      name.held = value;
      name.held_step = step;
      name.held_wording = wording;
      name.held_in_place = around.is_placed;
    }
    if (use != Use::kPoint) {
      if (sample.settings.size() < kMaxSettings) sample.settings[std::move(full_name)] = std::move(value);
      continue;
    }
    name.curve = true;
    auto& last_step = is_prefixed ? name.last_held_out_step : name.last_step;
    if (std::exchange(last_step, step) == step && step_may_be_stale) sample.step.reset();
    if (sample.metrics.size() < kMaxMetrics) {
      sample.metrics.insert_or_assign(std::move(full_name), std::move(value));
    } else {
      add_metric(sample.metrics, full_name, value);
    }
  }
}

void ProcessReader::read(std::string_view text, Scratch& scratch, std::vector<Sample>& samples) {
  Line& line = scratch.line;
  names_.trim();
  tokenize(text, scratch.tokens);
  if (scratch.tokens.size() == kLookAhead) return;
  parse_line(scratch.tokens, names_, line);
  // A warning is printed right behind the bar that it interrupts.
  if (const size_t end = line.is_bar && line.is_diagnostic ? text.find(']', text.find('<')) : std::string_view::npos;
      end < text.size() - 1) {
    read(text.substr(0, end + 1), scratch, samples);
    skips_source_ = true;
    return;
  }
  if (is_noise(text, line)) return;
  if (line.readings.empty() && !line.step) columns_.read(text, scratch.tokens, names_, line);

  Surroundings around{.has_measure = std::ranges::any_of(
                          line.readings, [](const Reading& reading) { return reading.name->role == Role::kMeasure; })};
  if (line.is_warning && !around.has_measure) return;
  // "steps: 100" is a setting, unless there are results beside it.
  if (line.step && line.step_is_plural && !around.has_measure && !training_) line.step.reset();
  if (line.index && !around.has_measure && std::ranges::all_of(line.readings, &Token::whole, &Reading::value))
    line.index.reset();
  const bool has_place = line.step || line.epoch || line.index || (line.counter && (line.is_bar || around.has_measure));
  around.is_placed = has_place || pace_.is_announced();
  if (quiet_lines_ > 0) {
    quiet_lines_ = line.step && around.has_measure ? 0 : quiet_lines_ - 1;
    if (!around.has_measure || !has_place) {
      std::erase_if(line.readings, [](const Reading& reading) {
        return reading.form != Reading::kAssigned || reading.name->role != Role::kMeasure;
      });
      if (line.readings.empty()) return;
    }
  }
  const Token& last = *(scratch.tokens.end() - kLookAhead - 1);
  around.lists_settings = !training_ && (last.is(',') || text.front() == ' ' || text.front() == '\t');
  if (line.readings.empty() && last.is(':') && scratch.tokens.size() <= kLookAhead + kLongestHeading && !has_place)
    announced_ = line.split;

  Sample sample;
  for (const Reading& reading : line.readings) {
    const Role role = reading.name->role;
    const auto count = role == Role::kTotalSteps || role == Role::kTotalEpochs || role == Role::kPercentage
                           ? parse_number(number_text(reading.value))
                           : std::nullopt;
    if (!count || !(*count >= 0 && *count < 1e15)) continue;
    if (role == Role::kPercentage) {
      sample.percentage = static_cast<int64_t>(std::min(*count, 100.0));
    } else {
      pace_.note_total(role, static_cast<int64_t>(*count));
    }
  }
  const bool measures = std::ranges::any_of(
      line.readings, [&](const Reading& reading) { return use_of(reading, around) == Use::kPoint; });
  if (has_place && (measures || line.step || line.epoch)) announced_ = Split::kNone;
  if (measures && pace_.is_past_training(line) && line.split == Split::kNone) {
    line.split = Split::kEvaluation;
    for (Reading& reading : line.readings) reading.split = line.split;
  }
  const bool of_training = !is_held_out(line.split) || (line.step && line.step_in_sentence);
  pace_.follow(line, measures, of_training);

  if (line.is_bar && !line.readings.empty()) {
    drop_redrawn(line);
  } else if (line.is_bar ? pace_.is_on_bar() && line.counter->done == 0 : line.epoch && !measures) {
    ++redraws_;  // A new bar has shown nothing yet.
  }
  sample.evaluation = !of_training || (measures && std::ranges::all_of(line.readings, [](const Reading& reading) {
                                         return is_held_out(reading.name->split) || is_held_out(reading.split) ||
                                                reading.name->role == Role::kTotalSteps;
                                       }));
  const bool tells_epoch =
      line.epoch && !line.is_bar && (measures || (line.epoch->form == Reading::kAssigned && line.readings.size() <= 1));
  if (tells_epoch) {
    const Token& epoch = line.epoch->value;
    const std::string_view done =
        epoch.kind == Token::kFraction ? epoch.text.substr(0, epoch.text.find_first_of(" /")) : epoch.text;
    if (done.size() <= kMaxMetricTextBytes) sample.metrics.emplace("epoch", number_text({.text = done}));
  }
  const bool tells_step = pace_.is_on_bar()
                              ? pace_.has_moved()
                              : line.step && !line.step_in_sentence && (line.step_is_assigned || line.step->total > 0);
  const auto given_percentage = sample.percentage;
  pace_.place(line, sample, measures);
  if (given_percentage) {
    sample.percentage = given_percentage;
    sample.total_steps = sample.total_epochs = 0;
  }

  // A line that is written above a bar may come before the bar has caught up with it.
  if (const auto earlier = std::exchange(awaits_bar_, std::nullopt);
      earlier && earlier->first < samples.size() && line.is_bar && pace_.is_on_bar() && earlier->second < sample.step)
    samples[earlier->first].step = sample.step;
  const int64_t borrowed = pace_.is_from_earlier_bar() && !line.counter ? sample.step.value_or(-1) : -1;
  const size_t epochs = measures ? sample.metrics.size() : 0;
  settle_step(line, sample);
  take_readings(scratch, around, sample, samples);
  // An evaluation's summary follows its batches.
  if (measures) announced_ = line.counter && is_held_out(line.split) ? line.split : Split::kNone;
  training_ = training_ || (measures && (around.is_placed || around.has_measure)) || tells_step;

  const bool has_points = sample.metrics.size() > epochs;
  if (!has_points && !tells_step && !given_percentage) {
    if (!sample.settings.empty()) samples.push_back({.settings = std::move(sample.settings)});
    return;
  }
  if (!sample.step) {
    sample.evaluation = false;
    if (std::exchange(sample.total_steps, 0) != 0) sample.percentage.reset();
    sample.total_epochs = sample.percentage ? sample.total_epochs : 0;
  }
  if (borrowed >= 0) awaits_bar_ = {samples.size(), borrowed};
  samples.push_back(std::move(sample));
}

}  // namespace trainledger::output
