#include "tilec/support/span.h"

#include <fmt/core.h>

namespace tilec {

SourceFile::SourceFile(std::string path, std::string text) : path_(std::move(path)), text_(std::move(text)) {
  line_starts_.push_back(0);
  for (size_t at = 0; at < text_.size(); ++at) {
    if (text_[at] == '\n' || (text_[at] == '\r' && text_[at + 1] != '\n')) line_starts_.push_back(at + 1);
  }
}

std::string_view SourceFile::line(int number) const {
  const auto next = static_cast<size_t>(number);
  if (number < 1 || next > line_starts_.size()) return {};
  const size_t end = next < line_starts_.size() ? line_starts_[next] : text_.size();
  std::string_view line = std::string_view(text_).substr(0, end).substr(line_starts_[next - 1]);
  while (line.ends_with('\n') || line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

struct Span::Place {
  std::shared_ptr<const SourceFile> file;
  int line = 0;
  int column = 0;
  int length = 0;
  Span caller;
  std::string callee;
};

Span::Span(std::shared_ptr<const SourceFile> file, int line, int column, int length)
    : place_(std::make_shared<Place>(Place{std::move(file), line, column, length})) {}

const SourceFile* Span::file() const { return place_ ? place_->file.get() : nullptr; }
int Span::line() const { return place_ ? place_->line : 0; }
int Span::column() const { return place_ ? place_->column : 0; }
int Span::length() const { return place_ ? place_->length : 0; }
Span Span::caller() const { return place_ ? place_->caller : Span(); }
std::string_view Span::callee() const { return place_ ? std::string_view(place_->callee) : std::string_view(); }

Span Span::called_from(Span call, std::string callee) const {
  if (!place_) return call;
  Span reached;
  reached.place_ = std::make_shared<Place>(
      Place{place_->file, place_->line, place_->column, place_->length, std::move(call), std::move(callee)});
  return reached;
}

std::string Span::str() const {
  if (!place_) return {};
  return fmt::format("{}:{}:{}", place_->file->path(), place_->line, place_->column);
}

}  // namespace tilec
