// A Page is a list of titles, tables and notes for people to read. It has no layout yet, so the
// same Page can become a terminal's text, Markdown, HTML or a pane of `top`.
#pragma once

#include <memory>
#include <optional>

#include "client/render/table/grid.h"

namespace opstat::v1 {
class Op;
class Process;
enum Stage : int;
}  // namespace opstat::v1

namespace opstat::client {

// A cell's text, and the number that it was rounded from.
struct Figure {
  std::string text;
  std::optional<double> value{};
};

// What a table's texts stand for, so that a reader can sort it and look into its rows.
struct TableSource {
  struct Row {
    size_t depth = 0;
    const v1::Op* op = nullptr;
    uint64_t calls = 0;
  };

  std::vector<Row> rows;  // the table's further rows close it, and keep their places
  std::vector<std::vector<std::optional<double>>> values;  // by column, then by row
  std::optional<size_t> sorted_by;                         // a column
  const v1::Process* process = nullptr;
  v1::Stage stage{};
};

class Page {
 public:
  enum class Kind : uint8_t { kTitle, kNote, kTable, kCommand, kGap };
  struct Part {
    Kind kind;
    std::string text;
    std::vector<Column> columns{};
    std::optional<TableSource> source{};
    std::string explained{};  // a terminal has the note only after this text
    bool runs_on = false;     // in a terminal, such notes in a row are one paragraph
  };

  static Page title(std::string text);
  static Page note(std::string text);
  // A remark on a report in which nothing is wrong.
  static Page footnote(std::string text);
  // A footnote that is left out with its column, if a terminal has no room for that.
  static Page legend(const std::string& heading, std::string text);
  // The same for a mark that is a part of cells.
  static Page legend_of_mark(std::string mark, std::string text);
  static Page table(std::vector<Column> columns, std::optional<TableSource> source = {});
  // One line that is never wrapped, so that it can be pasted.
  static Page command(std::string text);
  static Page gap();

  bool empty() const { return parts_.empty(); }
  Page& operator+=(const Page& more);
  friend Page operator+(Page page, const Page& more) { return page += more; }

  // For a process that was made for this page, and that its tables point into.
  const v1::Process& keep(std::shared_ptr<const v1::Process> process) {
    return *kept_.emplace_back(std::move(process));
  }
  // Moves the footnotes to the other page, unless that has them already.
  void move_footnotes_to(Page& footer);

  const std::vector<Part>& parts() const { return parts_; }
  std::string text() const;
  std::string markdown() const;

 private:
  static Page of(Part part);

  std::vector<Part> parts_;
  std::vector<std::shared_ptr<const v1::Process>> kept_;
};

}  // namespace opstat::client
