// Tables and paragraphs for people, before they are laid out for a terminal or as Markdown.
#pragma once

#include "client/formats/grid.h"

namespace opstat::client {

class Page {
 public:
  static Page title(std::string text);
  static Page note(std::string text);
  static Page table(std::vector<Column> columns);
  // One line that is never wrapped, so that it can be pasted.
  static Page command(std::string text);
  static Page gap();

  bool empty() const { return parts_.empty(); }
  Page& operator+=(const Page& more);
  friend Page operator+(Page page, const Page& more) { return page += more; }

  std::string text() const;
  std::string markdown() const;

 private:
  enum class Kind : uint8_t { kTitle, kNote, kTable, kCommand, kGap };
  struct Part {
    Kind kind;
    std::string text;
    std::vector<Column> columns;
  };

  static Page of(Kind kind, std::string text, std::vector<Column> columns = {});

  std::vector<Part> parts_;
};

}  // namespace opstat::client
