#include "services/render/yaml.h"

#include <fmt/core.h>
#include <re2/re2.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <sstream>

#include "services/json/utf8.h"
#include "services/model/strings.h"

namespace trainledger::render {
namespace {

// Aliases may repeat text, but not without end.
constexpr size_t kMaxExpandedBytes = 8 * kMaxManifestBytes;

// Web pages and word processors put these where YAML needs a plain space.
constexpr const char* kOddSpace = R"([\x{a0}\x{2000}-\x{200b}\x{202f}\x{205f}\x{3000}])";
constexpr const char* kOddSpaceFault =
    "the line has a no-break space, or another that only looks plain; use a plain one";

// At either end of unquoted text, or after what would have made it a key or an item.
bool has_misplaced_space(std::string_view unquoted) {
  static const RE2 kMisplaced(fmt::format(R"((^[ -]*|:){0}|{0}(:|$))", kOddSpace));
  return RE2::PartialMatch({unquoted.data(), unquoted.size()}, kMisplaced);
}

// What YAML 1.1 makes of an unquoted scalar. The single letters y and n stay text: they are common as names.
Json plain_scalar(const std::string& word) {
  static const RE2 kTrue("true|True|TRUE|yes|Yes|YES|on|On|ON");
  static const RE2 kFalse("false|False|FALSE|no|No|NO|off|Off|OFF");
  static const RE2 kInteger(R"([-+]?(0x[0-9a-fA-F]+|\d[\d_]*))");
  static const RE2 kFloat(R"([-+]?(\.\d+|\d+(\.\d*)?)([eE][-+]?\d+)?)");
  if (RE2::FullMatch(word, kTrue)) return true;
  if (RE2::FullMatch(word, kFalse)) return false;
  if (RE2::FullMatch(word, kInteger)) {
    std::string digits = word;
    std::erase(digits, '_');
    if (int64_t number = 0; RE2::FullMatch(digits, "(.*)", RE2::CRadix(&number))) return number;
  }
  if (const auto number = RE2::FullMatch(word, kFloat) ? parse_number(word) : std::nullopt) return *number;
  return word;
}

// Builds JSON from the parser's events. yaml-cpp's own tree has no limits, types, merge keys or duplicate checks.
class Builder final : public YAML::EventHandler {
 public:
  explicit Builder(std::string file) : file_(std::move(file)) {}

  std::vector<Document> take() { return std::move(documents_); }

  [[noreturn]] void fail(const YAML::Mark& mark, std::string_view message) const {
    throw Error(Code::kBadRequest, fmt::format("{}:{}: {}", file_, mark.line + 1, message));
  }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // At a stray comma the parser starts empty documents for ever.
    if (mark.pos == last_start_) fail(mark, "unexpected text, such as a stray comma");
    last_start_ = mark.pos;
    document_ = {.file = file_};
    anchors_.clear();
  }

  void OnDocumentEnd() override {
    if (!document_.value.is_null()) documents_.push_back(std::move(document_));
  }

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (wants_key()) fail(mark, "a key must not be empty or null");
    begin(mark);
    finish({}, anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) fail(mark, "an alias refers to the value that it is part of");
    const Node& node = found->second;
    if (wants_key() && node.value.is_string()) return set_key(mark, text(node.value));
    begin(mark);
    spend(mark, node);
    check_depth(mark, node.height);
    finish(node, YAML::NullAnchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    if (to_utf8(value) != value) fail(mark, R"(an escape gives text that is not UTF-8; write it as \uXXXX)");
    if (tag == "?" && has_misplaced_space(value)) fail(mark, std::string("not valid YAML: ") + kOddSpaceFault);
    const bool typed = tag == "?" || tag.ends_with(":int") || tag.ends_with(":bool") || tag.ends_with(":float");
    Node node{.value = typed && !wants_key() ? plain_scalar(value) : Json(value), .bytes = value.size()};
    spend(mark, node);
    if (wants_key()) {
      open_.back().node.bytes += value.size();
      if (anchor != YAML::NullAnchor) anchors_[anchor] = node;
      return set_key(mark, value);
    }
    begin(mark);
    finish(std::move(node), anchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    open(mark, Json::array(), anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    open(mark, Json::object(), anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Node {
    Json value;
    size_t nodes = 1;
    size_t bytes = 0;
    size_t height = 0;
  };

  struct Frame {
    Node node;
    YAML::Mark mark;
    YAML::anchor_t anchor;
    std::string path;
    std::optional<std::string> key;
  };

  bool wants_key() const { return !open_.empty() && open_.back().node.value.is_object() && !open_.back().key; }

  std::string next_path() const {
    if (open_.empty()) return "";
    const Frame& parent = open_.back();
    if (!parent.key) return fmt::format("{}[{}]", parent.path, parent.node.value.size());
    return shorten(parent.path.empty() ? *parent.key : parent.path + "." + *parent.key, 400);
  }

  void set_key(const YAML::Mark& mark, const std::string& key) {
    open_.back().key = key;
    if (key != "<<" && open_.back().node.value.contains(key)) fail(mark, next_path() + ": this key is given twice");
    document_.lines[next_path()] = mark.line + 1;
  }

  void begin(const YAML::Mark& mark) {
    if (wants_key()) fail(mark, "a key must be text; if this is a template such as {{ name }}, fill it in first");
    document_.lines.emplace(next_path(), mark.line + 1);
  }

  void spend(const YAML::Mark& mark, const Node& node) {
    nodes_ += node.nodes;
    bytes_ += node.bytes;
    if (nodes_ > kMaxManifestNodes || bytes_ > kMaxExpandedBytes) {
      fail(mark, fmt::format("with its aliases expanded the file has more than {} values or {} MiB", kMaxManifestNodes,
                             kMaxExpandedBytes >> 20U));
    }
  }

  void check_depth(const YAML::Mark& mark, size_t height) const {
    if (open_.size() + height > kMaxDepth) fail(mark, fmt::format("nested more than {} levels deep", kMaxDepth));
  }

  void open(const YAML::Mark& mark, Json empty, YAML::anchor_t anchor) {
    begin(mark);
    check_depth(mark, 1);
    Node node{.value = std::move(empty), .height = 1};
    spend(mark, node);
    open_.push_back({std::move(node), mark, anchor, next_path(), std::nullopt});
  }

  void close() {
    Frame frame = std::move(open_.back());
    open_.pop_back();
    if (Json& map = frame.node.value; map.contains("<<")) {
      const Json sources = std::move(map["<<"]);
      map.erase("<<");
      for (const Json& source : sources) {
        if (!source.is_object()) fail(frame.mark, "the merge key << takes a map or a list of maps");
        map.insert(source.begin(), source.end());
      }
    }
    // The copy that is kept for aliases counts too, or nested anchors would multiply the memory.
    if (frame.anchor != YAML::NullAnchor) spend(frame.mark, frame.node);
    finish(std::move(frame.node), frame.anchor);
  }

  void finish(Node node, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) anchors_[anchor] = node;
    if (open_.empty()) {
      document_.value = std::move(node.value);
      return;
    }
    Frame& parent = open_.back();
    parent.node.nodes += node.nodes;
    parent.node.bytes += node.bytes;
    parent.node.height = std::max(parent.node.height, node.height + 1);
    if (!parent.key) {
      parent.node.value.push_back(std::move(node.value));
    } else if (*parent.key != "<<") {
      parent.node.value[*parent.key] = std::move(node.value);
    } else if (node.value.is_array()) {
      for (Json& source : node.value) parent.node.value["<<"].push_back(std::move(source));
    } else {
      parent.node.value["<<"].push_back(std::move(node.value));
    }
    parent.key.reset();
  }

  std::string file_;
  std::vector<Document> documents_;
  Document document_;
  std::vector<Frame> open_;
  std::map<YAML::anchor_t, Node> anchors_;
  size_t nodes_ = 0;
  size_t bytes_ = 0;
  int last_start_ = -1;
};

// JSON spells characters beyond U+FFFF as two escapes, which YAML does not allow.
std::string join_surrogate_pairs(const std::string& json) {
  static const RE2 kEscape(R"((\\u[dD][89abAB]\w\w\\u\w{4})|\\.)");
  std::string output;
  const char* copied = json.data();
  re2::StringPiece rest(json), pair;
  while (RE2::FindAndConsume(&rest, kEscape, &pair)) {
    if (pair.empty()) continue;
    output.append(copied, pair.data()).append(text(Json::parse('"' + std::string(pair) + '"')));
    copied = rest.data();
  }
  return output.append(copied, json.data() + json.size());
}

std::string prepare(std::string_view input, const std::string& file) {
  if (input.size() > kMaxManifestBytes) {
    throw Error(Code::kTooLarge, fmt::format("{}: larger than the limit of {} MiB", file, kMaxManifestBytes >> 20U));
  }
  // The scanner holds a whole flow collection in memory before the first event.
  const size_t flow_marks = std::ranges::count_if(input, [](char c) { return c == '[' || c == '{' || c == ','; });
  if (flow_marks > kMaxManifestNodes) {
    throw Error(Code::kBadRequest, fmt::format("{}: too large or nested too deeply: more than {} brackets and commas",
                                               file, kMaxManifestNodes));
  }
  std::string prepared;
  for (int number = 1; !input.empty(); ++number) {
    std::string_view line = input.substr(0, input.find_first_of("\r\n"));
    input.remove_prefix(std::min(line.size() + (input.substr(line.size()).starts_with("\r\n") ? 2 : 1), input.size()));
    if (contains(line, {"\0", 1}) || to_utf8(line) != line) {
      throw Error(Code::kBadRequest, fmt::format("{}:{}: not UTF-8 text; save the file as UTF-8", file, number));
    }
    // Files that were joined with `cat` keep a byte order mark each.
    if (line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);

    prepared.append(line).push_back('\n');
  }
  if (Json::accept(prepared)) prepared = join_surrogate_pairs(prepared);
  // Without an end marker the parser closes an unterminated quote silently.
  return prepared + "...\n";
}

// What pasting does to a file is hard to see, and the parser's words for it are no help.
std::string likely_cause(std::string_view line, const std::string& parser_message) {
  if (contains(line.substr(0, line.find_first_not_of(" \t")), "\t"))
    return "the line is indented with a tab; use spaces";
  static const RE2 kSpace(kOddSpace);
  if (RE2::PartialMatch({line.data(), line.size()}, kSpace)) return kOddSpaceFault;
  if (line.starts_with("```")) return "remove the Markdown fence";
  return to_utf8(parser_message);
}

void emit(const Json& value, YAML::Emitter& out) {
  if (value.is_object()) {
    out << (value.empty() ? YAML::Flow : YAML::Block) << YAML::BeginMap;
    for (const auto& item : value.items()) {
      emit(item.key(), out << YAML::Key);
      emit(item.value(), out << YAML::Value);
    }
    out << YAML::EndMap;
  } else if (value.is_array()) {
    out << (value.empty() ? YAML::Flow : YAML::Block) << YAML::BeginSeq;
    for (const Json& item : value) emit(item, out);
    out << YAML::EndSeq;
  } else if (value.is_null()) {
    out << YAML::Null;
  } else if (value.is_string()) {
    // Other readers give types to more spellings than we do: y, .inf, 1:30, dates.
    static const RE2 kAmbiguous(R"((?s)[yYnN=]|<<|[-+]?[\d.][\d_.:eE+-]*|0[bo].*|\d{4}-.*|[-+]?\.\w+)");
    if (!plain_scalar(text(value)).is_string() || RE2::FullMatch(text(value), kAmbiguous)) out << YAML::DoubleQuoted;
    out << text(value);
  } else {
    out << value.dump();
  }
}

}  // namespace

int Document::line_of(std::string path) const {
  while (!path.empty() && !lines.contains(path)) {
    const size_t cut = path.find_last_of(".[");
    path.resize(cut == std::string::npos ? 0 : cut);
  }
  const auto found = lines.find(path);
  return found == lines.end() ? 1 : found->second;
}

std::vector<Document> read_yaml(std::string_view input, const std::string& file) {
  std::istringstream stream(prepare(input, file));
  Builder builder(file);
  try {
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& error) {
    YAML::Mark mark = error.mark;
    mark.line = std::min(mark.line, static_cast<int>(std::ranges::count(trim(input), '\n')));
    const auto lines = split(input, '\n');
    // The parser stumbles only at the next key.
    constexpr int kLinesBack = 20;
    for (int back = mark.line; back >= std::max(mark.line - kLinesBack, 0) && back < std::ssize(lines); --back) {
      if (!has_misplaced_space(trim(lines[back])) || trim(lines[back]).starts_with('#')) continue;
      mark.line = back;
      break;
    }
    const std::string_view line = mark.line >= 0 && mark.line < std::ssize(lines) ? lines[mark.line] : "";
    builder.fail(mark, error.msg == YAML::ErrorMsg::DOC_IN_SCALAR ? "a quote is never closed"
                                                                  : "not valid YAML: " + likely_cause(line, error.msg));
  }
  return builder.take();
}

std::string write_yaml(const Json& value) {
  YAML::Emitter out;
  out.SetNullFormat(YAML::LowerNull);
  emit(value, out);
  return std::string(out.c_str()) + "\n";
}

}  // namespace trainledger::render
