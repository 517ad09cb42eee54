// What opstat's programs add to CLI11, so that they take options and refuse them alike.
#pragma once

#include <fmt/format.h>
#include <CLI/CLI.hpp>

#include <charconv>

#include "cli/self_description.h"
#include "os/text.h"

namespace opstat::cli {

// One of a few words, in any letter case.
inline CLI::Option* add_choice(CLI::App& app, const std::string& name, std::string& value,
                               const std::vector<std::string>& choices, const std::string& help) {
  const auto normalise = [choices](std::string& given) -> std::string {
    given = os::lower_case(os::trim(given));
    if (std::count(choices.begin(), choices.end(), given) > 0) return "";
    return fmt::format("'{}' is not one of {}", given, fmt::join(choices, ", "));
  };
  return app.add_option(name, value, help)
      ->transform(CLI::Validator(normalise, "", fmt::format("{}", fmt::join(choices, "|"))))
      ->type_name(fmt::format("{}", fmt::join(choices, "|")));
}

inline uint32_t whole_number(const std::string& name, const std::string& text, uint64_t least) {
  const auto number = os::parse_number(os::trim(text));
  if (!number || *number < least || *number > INT32_MAX) {
    throw CLI::ValidationError(
        name, fmt::format("'{}' is not a whole number from {} to {}", text, least, INT32_MAX));
  }
  return static_cast<uint32_t>(*number);
}

template <typename Number>
void add_number(CLI::App& app, const std::string& name, Number& value, uint64_t least,
                const std::string& help) {
  const auto take = [&value, name, least](const std::string& text) {
    value = whole_number(name, text, least);
  };
  app.add_option_function<std::string>(name, take, help)->type_name("N");
}

inline CLI::Option* add_duration(CLI::App& app, const std::string& name, uint64_t& ns,
                                 const std::string& most, const std::string& help) {
  const auto take = [&ns, name, most](const std::string& text) {
    const auto given = os::parse_duration(text);
    if (!given)
      throw CLI::ValidationError(
          name, fmt::format("'{}' is not a duration such as 250ms, 1s or 2m", text));
    if (!(*given >= 1e7 && *given <= os::parse_duration(most)))
      throw CLI::ValidationError(fmt::format("{} must be from 10ms to {}", name, most));
    ns = static_cast<uint64_t>(*given);
  };
  return app.add_option_function<std::string>(name, take, help)->type_name("TIME");
}

// With or without its %.
inline void add_percent(CLI::App& app, const std::string& name, double& percent,
                        const std::string& help) {
  const auto take = [&percent, name](const std::string& text) {
    std::string_view number = os::trim(text);
    if (number.ends_with('%')) number = os::trim(number.substr(0, number.size() - 1));
    const char* end = number.data() + number.size();
    if (std::from_chars(number.data(), end, percent).ptr != end ||
        !(percent >= 0.01 && percent <= 100)) {
      throw CLI::ValidationError(
          name, fmt::format("'{}' is not a percentage from 0.01 to 100, such as 1%", text));
    }
  };
  app.add_option_function<std::string>(name, take, help)->type_name("PERCENT");
}

inline CLI::Option* add_path(CLI::App& app, const std::string& name, std::string& path,
                             const std::string& help) {
  return app.add_option(name, path, help)
      ->check([](const std::string& given) { return given.empty() ? "it is empty" : ""; })
      ->type_name(name.starts_with('-') ? "FILE" : "");
}

// -e, which may be given several times.
inline void add_events(CLI::App& app, std::string& list) {
  app.add_option("-e,--events", "Events or sets, with commas between: see `opstat events`")
      ->each([&list](const std::string& more) { list += "," + more; })
      ->take_all()
      ->type_name("LIST");
}

inline void add_scope(CLI::App& app, std::string& scope) {
  add_choice(app, "--scope", scope, {"process", "thread"},
             "thread gives ops nothing of unmarked threads");
}

inline void add_every(CLI::App& app, uint32_t& every) {
  add_number(app, "--every", every, 1, "Count only one steady inference in N");
}

// Leaves it to the errors to say which options do not go together.
class HelpFormatter : public CLI::Formatter {
 public:
  HelpFormatter() { column_width(38); }
  std::string make_option_opts(const CLI::Option* option) const override {
    const std::string all = Formatter::make_option_opts(option);
    return all.substr(0, all.find(" Excludes:"));
  }
};

// Returns the exit code if the program should end here: after --help, or an error.
inline std::optional<int> parse(CLI::App& app, int argc, char** argv) {
  app.formatter(std::make_shared<HelpFormatter>());
  for (CLI::App* command : app.get_subcommands({})) command->formatter(app.get_formatter());
  app.set_version_flag("--version", app.get_name() + " " OPSTAT_RELEASE,
                       "Print the version and exit");
  app.failure_message([](const CLI::App* top, const CLI::Error& error) {
    const auto chosen = top->get_subcommands();
    return fmt::format("{0}: {1}\nSee `{0}{2} --help`.\n", top->get_name(),
                       os::printable(error.what()),
                       chosen.empty() ? "" : " " + chosen.front()->get_name());
  });
  if (const std::vector<std::string> words(argv + 1, argv + argc);
      !words.empty() && (words[0] == "--manual" || words[0] == "--complete")) {
    fmt::print("{}", words[0] == "--manual" ? manual_of(app, words.back())
                                            : completions_of(app, std::span(words).subspan(1)));
    return 0;
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  return std::nullopt;
}

}  // namespace opstat::cli
