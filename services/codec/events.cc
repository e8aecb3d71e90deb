#include "services/codec/events.h"

#include <fmt/core.h>
#include "services/codec/export_lines.h"
#include "services/codec/reader.h"
#include "services/codec/writer.h"
#include "services/json/utf8.h"

namespace trainledger::codec {
namespace {

template <class Body>
void write_body(std::string& out, const Body& body) {
  if constexpr (std::is_base_of_v<TrialChange, Body>) {
    out += '{';
    const FieldWriter add{out};
    // A field that has gone back to its zero value is null.
    Trial::fields(body.values, [&](const char* key, const auto& value) {
      if (body.keys.contains(key)) add(key, value, Spelling::kOrNull);
      if (key == std::string_view("name")) add("newMarks", body.new_marks);
    });
    out += '}';
  } else {
    write(out, body);
  }
}

template <class Body>
void read_body(Element given, Body& body) {
  if constexpr (std::is_base_of_v<TrialChange, Body>) {
    const auto object = value_of<simdjson::dom::object>(given, "the body", "an object");
    read(given, "the body", body.values);
    FieldReader{object}("newMarks", body.new_marks);
    for (const auto member : object) body.keys.emplace(member.key);
  } else {
    read(given, "the body", body);
  }
}

template <class Variant>
struct Types;

template <class... Bodies>
struct Types<std::variant<Bodies...>> {
  static bool has(std::string_view type) { return ((type == Bodies::kType) || ...); }

  static void read(std::string_view type, Element given, std::variant<Bodies...>& body) {
    ((type == Bodies::kType ? read_body(given, body.template emplace<Bodies>()) : void()), ...);
  }
};

template <class Variant>
void read_or_mark(std::string_view type, Element given, Variant& body) {
  try {
    Types<Variant>::read(type, given, body);
  } catch (const Error& error) {
    body = Unreadable{.why = error.what()};
  }
}

Event event_of(const LogRecord& envelope, Element body) {
  Event event{envelope.position, envelope.time, envelope.stream, envelope.actor};
  switch (stream_kind_of(envelope.type, envelope.version)) {
    case StreamKind::kJob:
      read_or_mark(envelope.type, body, event.body.emplace<JobEvent>());
      break;
    case StreamKind::kStudy:
      read_or_mark(envelope.type, body, event.body.emplace<StudyEvent>());
      break;
    case StreamKind::kStore:
      Types<StoreEvent>::read(envelope.type, body, event.body.emplace<StoreEvent>());
      break;
  }
  return event;
}

LogRecord envelope_of(Element line) {
  const auto require = [](bool present, const char* what) {
    if (!present) throw Error(Code::kBadRequest, fmt::format("an event needs {}", what));
  };
  const auto text_at = [&](const char* key) {
    return line[key].is_string() ? std::string(std::string_view(line[key])) : "";
  };
  const auto integer_at = [&](const char* key) { return line[key].is_int64() ? int64_t(line[key]) : 0; };
  LogRecord record{integer_at("position"), parse_time(text_at("time")).value_or(0),
                   text_at("stream"),      text_at("type"),
                   integer_at("version"),  text_at("actor")};
  require(record.position > 0, "a \"position\" of 1 or more");
  require(record.time > 0, "a \"time\" in RFC 3339");
  require(!record.stream.empty(), "a \"stream\"");
  require(line["body"].is_object(), "a \"body\" that is an object");
  stream_kind_of(record.type, record.version);
  return record;
}

}  // namespace

StreamKind stream_kind_of(std::string_view type, int64_t version) {
  if (!type.empty() && version >= 1 && version <= kEventVersion) {
    if (Types<JobEvent>::has(type)) return StreamKind::kJob;
    if (Types<StudyEvent>::has(type)) return StreamKind::kStudy;
    if (Types<StoreEvent>::has(type)) return StreamKind::kStore;
  }
  throw Error(Code::kBadRequest,
              fmt::format("event type \"{}\" version {} is unknown; a newer release of trainledger may have written it",
                          shorten(type, 64), version));
}

LogRecord encode_event(const Event& event) {
  LogRecord record{.position = event.position, .time = event.time, .stream = event.stream, .actor = event.actor};
  const auto write_typed = [&]<class Body>(const Body& body) {
    record.type = Body::kType;
    write_body(record.body, body);
  };
  std::visit([&](const auto& of_stream) { std::visit(write_typed, of_stream); }, event.body);
  stream_kind_of(record.type);
  return record;
}

Event decode_event(const LogRecord& record) {
  std::optional<Event> event;
  if (!visit_root(record.body, [&](Element body) { event = event_of(record, body); }))
    refuse_value("a stored event", "JSON");
  return std::move(*event);
}

std::string export_line(const LogRecord& record) {
  std::string line = "{";
  const FieldWriter add{line};
  add("actor", record.actor);
  line.append(record.actor.empty() ? "" : ",").append(R"("body":)").append(record.body);
  add("position", record.position);
  add("stream", record.stream);
  add("time", record.time, Spelling::kTime);
  add("type", record.type);
  add("version", record.version);
  return line + "}";
}

LogRecord record_in_line(Element line) {
  LogRecord record = envelope_of(line);
  spell(record.body, line["body"]);
  return record;
}

Event event_in_line(Element line) {
  const LogRecord envelope = envelope_of(line);
  return event_of(envelope, line["body"]);
}

}  // namespace trainledger::codec
