// A program's manual page and its shell completions, made from its options so that they stay true.
// `PROGRAM --manual SECTION` and `PROGRAM --complete WORD...` print them.
#pragma once

#include <fmt/format.h>
#include <CLI/CLI.hpp>

#include <span>

#include "os/text.h"

namespace opstat::cli {

inline std::string roff_of(std::string_view text) {
  std::string roff;
  for (const std::string_view line : os::split(text, '\n')) {
    roff += roff.empty() ? "\\&" : "\n\\&";
    for (const char letter : line) {
      const std::map<char, const char*> special{
          {'\\', "\\e"}, {'-', "\\-"}, {'\'', "\\(aq"}, {'`', "\\(ga"}};
      roff += special.contains(letter) ? special.at(letter) : std::string(1, letter);
    }
  }
  return roff;
}

inline std::string roff_of_options(const CLI::App& app) {
  std::string roff;
  for (const CLI::Option* option : app.get_options()) {
    if (option->get_group().empty() || (app.get_parent() && option == app.get_help_ptr())) continue;
    const std::string value = option->get_expected_min() > 0 ? option->get_type_name() : "";
    roff +=
        fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n",
                    roff_of(option->get_name(option->get_positional(), !option->get_positional())),
                    roff_of(value), roff_of(option->get_description()));
  }
  // Each paragraph of the footer is either examples or prose.
  const std::string footer = app.get_footer();
  for (size_t at = 0, end = 0; end < footer.size(); at = end + 2) {
    end = std::min(footer.find("\n\n", at), footer.size());
    const std::string text = roff_of(footer.substr(at, end - at));
    roff += ".PP\n" + (text.starts_with("\\&Examples") ? ".EX\n" + text + "\n.EE\n" : text + "\n");
  }
  return roff;
}

inline std::vector<const CLI::App*> commands_of(const CLI::App& app) {
  return app.get_subcommands([](const CLI::App* each) { return !each->get_group().empty(); });
}

inline std::string manual_of(const CLI::App& app, const std::string& section) {
  const std::string& name = app.get_name();
  const auto commands = commands_of(app);
  std::string roff =
      fmt::format(".TH {0} {1} \"\" \"opstat " OPSTAT_RELEASE
                  "\"\n.ad l\n.SH NAME\n{0} \\- {2}\n.SH SYNOPSIS\n.B "
                  "{0}\n{3}[\\fIOPTIONS\\fR]\n.SH OPTIONS\n{4}{5}",
                  name, section, app.get_description(), commands.empty() ? "" : "\\fICOMMAND\\fR ",
                  roff_of_options(app), commands.empty() ? "" : ".SH COMMANDS\n");
  for (const CLI::App* command : commands) {
    roff += fmt::format(".SS {} {}\n{}.\n{}", name, command->get_name(),
                        roff_of(command->get_description()), roff_of_options(*command));
  }
  return roff + fmt::format(".SH SEE ALSO\n.BR {},\nand the pages in share/doc/opstat.\n",
                            commands.empty() ? "opstat (1)" : "opstatd (8)");
}

// For the last word, which may be empty, one a line. With none, the shell is to offer files.
inline std::string completions_of(const CLI::App& app, std::span<const std::string> words) {
  if (words.empty() || std::count(words.begin(), words.end() - 1, "--") > 0) return "";
  const CLI::App* command = &app;
  std::vector<std::string> offers;
  for (const CLI::App* each : commands_of(app)) {
    if (words.size() == 1) offers.push_back(each->get_name());
    if (words.size() > 1 && each->get_name() == words[0]) command = each;
  }
  for (const CLI::Option* option : command->get_options()) {
    if (option->get_group().empty() || option->get_lnames().empty()) continue;
    const std::string name = "--" + option->get_lnames().front();
    if (words.back().starts_with('-')) offers.push_back(name);
    if (words.size() < 2 || words[words.size() - 2] != name || option->get_expected_min() == 0)
      continue;
    try {  // add_choice names its validator for the choices
      for (const std::string_view choice :
           os::split(const_cast<CLI::Option*>(option)->get_validator(0)->get_name(), '|'))
        offers.emplace_back(choice);
    } catch (const CLI::OptionNotFound&) {
      return "";
    }
  }
  std::string lines;
  for (const std::string& offer : offers) {
    if (!offer.empty() && offer.starts_with(words.back())) lines += offer + "\n";
  }
  return lines;
}

}  // namespace opstat::cli
