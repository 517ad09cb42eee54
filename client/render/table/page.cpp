#include "client/render/table/page.h"

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "os/text.h"

namespace opstat::client {
namespace {

// Text stays text: it makes no emphasis, link, list, HTML or mention.
std::string escaped(std::string_view given) {
  const std::map<char, const char*> entities{{'<', "&lt;"}, {'>', "&gt;"}, {'&', "&amp;"}};
  const std::string text = os::printable(given);
  const auto is_letter = [&](size_t at) {
    return at < text.size() && std::isalnum(static_cast<unsigned char>(text[at]));
  };
  const size_t indent = text.find_first_not_of(' ');
  std::string out;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    const bool marks = std::string_view("\\`*[]|~$#").find(c) != std::string_view::npos ||
                       (c == '_' && !(is_letter(at - 1) && is_letter(at + 1))) ||
                       (c == ':' && text.compare(at, 3, "://") == 0);
    if (at < indent) {
      out += "&nbsp;";
    } else if (entities.contains(c)) {
      out += entities.at(c);
    } else {
      out += marks ? std::string{'\\', c} : c == '@' ? "@<!-- -->" : std::string{c};
    }
  }
  return out;
}

std::string markdown_paragraph(std::string_view text) {
  std::string out = escaped(text);
  const size_t first = out.find_first_not_of("0123456789");
  if (first != std::string::npos && out.find_first_of(first ? ".)" : "-+") == first)
    out.insert(first, "\\");
  return out + "\n";
}

std::string markdown_table(std::vector<Column> columns) {
  columns.erase(std::remove_if(columns.begin() + 1, columns.end(), std::mem_fn(&Column::is_empty)),
                columns.end());
  std::vector<std::string> lines(2 + columns.front().cells.size(), "|");
  for (const Column& column : columns) {
    lines[0] += " " + escaped(column.heading) + " |";
    lines[1] += column.kind == Column::Kind::kText ? "---|" : "--:|";
    for (size_t row = 0; row < column.cells.size(); ++row)
      lines[2 + row] += " " + escaped(column.cells[row]) + " |";
  }
  std::string text;
  for (const std::string& line : lines) text += line + "\n";
  return text;
}

// The manual has the legends too, so they give way, the last one first.
std::string footer_of(std::vector<const Page::Part*> footnotes) {
  constexpr ptrdiff_t kMostLines = 3;
  while (true) {
    std::string words;
    for (const Page::Part* part : footnotes) words += (words.empty() ? "" : " ") + part->text;
    std::string lines = paragraph(words);
    const auto legend =
        std::find_if(footnotes.rbegin(), footnotes.rend(),
                     [](const Page::Part* part) { return !part->explained.empty(); });
    if (std::ranges::count(lines, '\n') <= kMostLines || legend == footnotes.rend()) return lines;
    footnotes.erase(std::prev(legend.base()));
  }
}

}  // namespace

Page Page::of(Part part) {
  Page page;
  page.parts_.push_back(std::move(part));
  return page;
}

Page Page::title(std::string text) { return of({Kind::kTitle, std::move(text)}); }
Page Page::note(std::string text) {
  return text.empty() ? Page() : of({Kind::kNote, std::move(text)});
}
Page Page::footnote(std::string text) { return legend_of_mark("", std::move(text)); }
Page Page::legend(const std::string& heading, std::string text) {
  return legend_of_mark("  " + heading, std::move(text));
}
Page Page::legend_of_mark(std::string mark, std::string text) {
  if (text.empty()) return {};
  return of({.kind = Kind::kNote,
             .text = std::move(text),
             .explained = std::move(mark),
             .runs_on = true});
}
Page Page::table(std::vector<Column> columns, std::optional<TableSource> source) {
  return of({Kind::kTable, "", std::move(columns), std::move(source)});
}
Page Page::command(std::string text) { return of({Kind::kCommand, std::move(text)}); }
Page Page::gap() { return of({Kind::kGap, ""}); }

Page& Page::operator+=(const Page& more) {
  parts_.insert(parts_.end(), more.parts_.begin(), more.parts_.end());
  kept_.insert(kept_.end(), more.kept_.begin(), more.kept_.end());
  return *this;
}

void Page::move_footnotes_to(Page& footer) {
  std::erase_if(parts_, [&](const Part& part) {
    if (part.runs_on && std::ranges::count(footer.parts_, part.text, &Part::text) == 0)
      footer.parts_.push_back(part);
    return part.runs_on;
  });
}

std::string Page::text() const {
  std::string text;
  std::vector<const Part*> footnotes;
  const auto end_footnotes = [&] {
    if (!footnotes.empty()) text += footer_of(std::exchange(footnotes, {}));
  };
  for (const Part& part : parts_) {
    if (text.find(part.explained) == std::string::npos) continue;
    if (part.runs_on) {
      footnotes.push_back(&part);
      continue;
    }
    end_footnotes();
    const bool wraps = part.kind == Kind::kTitle || part.kind == Kind::kNote;
    text += part.kind == Kind::kTable ? lay_out(part.columns)
            : wraps                   ? paragraph(part.text)
                                      : os::printable(part.text) + "\n";
  }
  end_footnotes();
  return text;
}

std::string Page::markdown() const {
  std::string text;
  for (const Part& part : parts_) {
    if (part.kind == Kind::kGap) continue;
    text += text.empty() ? "" : "\n";
    if (part.kind == Kind::kTitle) text += "#### " + escaped(part.text) + "\n";
    if (part.kind == Kind::kNote) text += markdown_paragraph(part.text);
    if (part.kind == Kind::kTable) text += markdown_table(part.columns);
    if (part.kind == Kind::kCommand) text += "    " + os::printable(part.text) + "\n";
  }
  return text;
}

}  // namespace opstat::client
