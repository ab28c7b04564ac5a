#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace tilec {

/// The text of a user's file, kept so that messages can quote it.
class SourceFile {
 public:
  SourceFile(std::string path, std::string text);

  const std::string& path() const { return path_; }
  const std::string& text() const { return text_; }

  /// Line `number`, counted from 1, without its ending. Empty if there is no such line.
  std::string_view line(int number) const;

 private:
  std::string path_;
  std::string text_;
  std::vector<size_t> line_starts_;
};

/// A place in a user's file, and the chain of calls that led there. Cheap to copy. By default, nowhere.
class Span {
 public:
  Span() = default;
  /// `line` and `column` count from 1; `column` and `length` are in bytes.
  Span(std::shared_ptr<const SourceFile> file, int line, int column, int length = 1);

  explicit operator bool() const { return place_ != nullptr; }
  const SourceFile* file() const;
  int line() const;
  int column() const;
  int length() const;

  /// The same place, reached through a call of the macro or function `callee` made at `call`.
  Span called_from(Span call, std::string callee) const;
  Span caller() const;
  std::string_view callee() const;

  /// "file:line:column", or an empty string for nowhere.
  std::string str() const;

 private:
  struct Place;
  std::shared_ptr<const Place> place_;
};

}  // namespace tilec
