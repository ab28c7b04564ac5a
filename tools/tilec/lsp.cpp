// The Language Server Protocol, on standard input and output.

#include <poll.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "src/support/errors.h"
#include "tilec/pass/tracing.h"
#include "tools/tilec/editor_analysis.h"

namespace tilec::cli {
namespace {

using Json = nlohmann::json;

constexpr size_t kMostMessageBytes = size_t{64} << 20;
enum ErrorCode : int16_t { kParseError = -32700, kMethodNotFound = -32601, kInvalidParams = -32602 };

class Connection {
 public:
  /// From here on, whatever else is printed goes to standard error.
  Connection() : out_(fdopen(dup(STDOUT_FILENO), "w"), std::fclose) {
    dup2(STDERR_FILENO, STDOUT_FILENO);
    std::setvbuf(stdin, nullptr, _IONBF, 0);
  }

  /// Nothing once the input has ended.
  static std::optional<std::string> receive() {
    size_t length = 0;
    constexpr std::string_view kHeader = "Content-Length:";
    for (std::array<char, 256> line{}; line[0] != '\r' && line[0] != '\n';) {
      if (std::fgets(line.data(), line.size(), stdin) == nullptr) return std::nullopt;
      if (std::string_view(line.data()).starts_with(kHeader))
        length = std::strtoull(&line[kHeader.size()], nullptr, 10);
    }
    if (length > kMostMessageBytes) throw error({}, "a message is larger than {} bytes", kMostMessageBytes);
    std::string body(length, '\0');
    return std::fread(body.data(), 1, length, stdin) == length ? std::optional(std::move(body)) : std::nullopt;
  }

  static bool has_more() {
    pollfd input{STDIN_FILENO, POLLIN, 0};
    return poll(&input, 1, 0) > 0;
  }

  void send(Json message) const {
    message["jsonrpc"] = "2.0";
    const std::string body = message.dump(-1, ' ', false, Json::error_handler_t::replace);
    fmt::print(out_.get(), "Content-Length: {}\r\n\r\n{}", body.size(), body);
    std::fflush(out_.get());
  }

 private:
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> out_;
};

std::string path_of(const std::string& uri) {
  std::string path;
  for (size_t at = uri.starts_with("file://") ? uri.find('/', std::strlen("file://")) : 0; at < uri.size(); ++at) {
    const bool is_escape = uri[at] == '%' && at + 2 < uri.size();
    path += is_escape ? static_cast<char>(std::strtol(uri.substr(at + 1, 2).c_str(), nullptr, 16)) : uri[at];
    at += is_escape ? 2 : 0;
  }
  return path;
}

/// The protocol counts columns in UTF-16.
size_t units_in(std::string_view utf8) {
  size_t units = 0;
  for (const unsigned char byte : utf8) units += byte >= 0xF0 ? 2 : (byte & 0xC0) != 0x80 ? 1 : 0;
  return units;
}

Json range_of(const Span& span) {
  const std::string_view line = span ? span.file()->line(span.line()) : "";
  const auto position = [&](int byte) {
    return Json{{"line", std::max(span.line() - 1, 0)}, {"character", units_in(line.substr(0, std::max(byte, 0)))}};
  };
  return {{"start", position(span.column() - 1)}, {"end", position(span.column() - 1 + span.length())}};
}

class Server {
 public:
  explicit Server(EditorSettings settings) : given_(settings), settings_(std::move(settings)) {}

  ExitStatus run() {
    while (const std::optional<std::string> body = Connection::receive()) {
      const Json message = Json::parse(*body, nullptr, false);
      if (message.contains("method") && message["method"] == "exit") break;
      handle(message);
      // While the user types, only the latest text is worth compiling.
      for (auto& [uri, document] : documents_) {
        if (!Connection::has_more()) refresh(uri, document);
      }
    }
    return has_shut_down_ ? kDone : kBadInput;
  }

 private:
  struct Document {
    std::string text;
    Json version;
    std::optional<Analysis> analysis;
  };

  void handle(const Json& message) {
    const Json id = message.contains("id") ? message["id"] : Json();
    const auto fail = [&](ErrorCode code, const std::string& text) {
      if (!id.is_null() || code == kParseError)
        connection_.send({{"id", id}, {"error", {{"code", code}, {"message", text}}}});
    };
    if (!message.is_object()) return fail(kParseError, "the message is not a JSON object");
    if (!message.contains("method")) return;
    try {
      const std::optional<Json> result = act(message["method"], message.value("params", Json::object()));
      if (!result) return fail(kMethodNotFound, "Tilec does not offer this method");
      if (!id.is_null()) connection_.send({{"id", id}, {"result", *result}});
    } catch (const Json::exception& failure) {
      fail(kInvalidParams, failure.what());
    }
  }

  std::optional<Json> act(const std::string& method, const Json& params) {
    if (method == "initialize") {
      configure(params.value("initializationOptions", Json()));
      return Json{{"capabilities", {{"textDocumentSync", 1}, {"hoverProvider", true}}},
                  {"serverInfo", {{"name", "tilec"}, {"version", TILEC_VERSION}}}};
    }
    if (method == "textDocument/hover") return hover(params.at("textDocument").at("uri"), params.at("position"));
    if (method == "shutdown") {
      has_shut_down_ = true;
    } else if (method == "workspace/didChangeConfiguration") {
      if (params.at("settings").contains("tilec")) configure(params["settings"]["tilec"]);
    } else if (method == "textDocument/didOpen" || method == "textDocument/didChange") {
      const Json& about = params.at("textDocument");
      const Json& whole =
          about.contains("text") ? about : params.at("contentChanges").at(params["contentChanges"].size() - 1);
      documents_[about.at("uri")] = {whole.at("text"), about.value("version", Json())};
    } else if (method == "textDocument/didClose") {
      documents_.erase(params.at("textDocument").at("uri"));
      publish({{"uri", params["textDocument"]["uri"]}, {"diagnostics", Json::array()}});
    } else {
      return std::nullopt;
    }
    return Json();
  }

  void configure(const Json& settings) {
    if (!settings.is_object()) return;
    settings_ = given_;
    settings_.target = settings.value("target", given_.target);
    const Json defines = settings.value("defines", Json::object());
    for (const auto& [name, value] : defines.items()) {
      settings_.defines[name] = value.is_string()     ? value.get<std::string>()
                                : !value.is_boolean() ? value.dump()
                                : value == true       ? "True"
                                                      : "False";
    }
    for (const Json& folder : settings.value("includeDirs", Json::array())) settings_.include_dirs.push_back(folder);
    for (auto& [uri, document] : documents_) document.analysis.reset();
  }

  void publish(const Json& params) const {
    connection_.send({{"method", "textDocument/publishDiagnostics"}, {"params", params}});
  }

  const Analysis& refresh(const std::string& uri, Document& document) const {
    if (document.analysis) return *document.analysis;
    const Analysis& analysis = document.analysis.emplace(analyse(path_of(uri), document.text, settings_));
    Json diagnostics = Json::array();
    for (const Analysis::Message& message : analysis.messages) {
      Json diagnostic{{"range", range_of(message.span)},
                      {"severity", message.severity},
                      {"source", "tilec"},
                      {"message", message.text}};
      if (!message.code.empty()) diagnostic["code"] = message.code;
      // Each kernel of a file reports a mistake that stands above them all.
      if (std::find(diagnostics.begin(), diagnostics.end(), diagnostic) == diagnostics.end())
        diagnostics.push_back(diagnostic);
    }
    publish({{"uri", uri}, {"version", document.version}, {"diagnostics", diagnostics}});
    return analysis;
  }

  Json hover(const std::string& uri, const Json& position) {
    const auto open = documents_.find(uri);
    if (open == documents_.end()) return {};
    const Analysis& analysis = refresh(uri, open->second);
    const int number = position.at("line").get<int>() + 1;
    const SourceFile file("", open->second.text);
    const std::string_view line = file.line(number);
    const auto is_letter = [&](size_t at) {
      return at < line.size() &&
             (std::isalnum(static_cast<unsigned char>(line[at])) != 0 || line[at] == '_' || (line[at] & 0x80) != 0);
    };
    size_t start = 0;
    for (size_t units = 0; start < line.size() && units < position.at("character").get<size_t>(); ++start)
      units += units_in(line.substr(start, 1));
    size_t end = start;
    while (is_letter(end)) ++end;
    while (start > 0 && is_letter(start - 1)) --start;
    const std::string word(line.substr(start, end - start));

    std::vector<std::string> notes;
    if (const auto layouts = analysis.layouts.find(word); layouts != analysis.layouts.end()) {
      // Several kernels may use the name.
      const auto nearest = std::ranges::min(
          layouts->second, {}, [&](const auto& layout) { return static_cast<unsigned>(number - layout.first); });
      notes.push_back(nearest.second);
    } else if (const auto known = analysis.notes_by_line.find(number); known != analysis.notes_by_line.end()) {
      notes = known->second;
    }
    std::string text = line.substr(0, start).ends_with("T.") ? doc_of(word) : "";
    // In a block of code, the user's names stay text.
    for (const std::string& note : notes) text += (&note == notes.data() ? "\n\n    " : "\n    ") + note;
    return text.empty() ? Json() : Json{{"contents", {{"kind", "markdown"}, {"value", text}}}};
  }

  Connection connection_;
  EditorSettings given_;  ///< on the command line
  EditorSettings settings_;
  std::map<std::string, Document> documents_;
  bool has_shut_down_ = false;
};

}  // namespace

ExitStatus lsp_command(const Options& options) {
  uninstall_pass_diff_hook();
  const Target target = prepare(options);
  EditorSettings settings{
      options.target == "auto" && target.kind == "cpu" ? "cuda:sm_90a" : target.str(), {}, options.import_paths};
  for (const std::string& define : options.defines) settings.defines.insert(split_assignment(define, "-D"));
  return Server(std::move(settings)).run();
}

}  // namespace tilec::cli
