#include "client/first_word.h"

#include "cli/self_description.h"
#include "os/text.h"

namespace opstat::client {
namespace {

constexpr const char* kHowToCount = "To count a program, use `opstat run -- COMMAND`.";

std::string nearest_command(const CLI::App& app, const std::string& word) {
  std::vector<std::string> names;
  for (const CLI::App* command : cli::commands_of(app)) names.push_back(command->get_name());
  const auto nearest = os::nearest(word, names);
  // Some command is near to almost any short program's name, as `run` is to `true`.
  if (!nearest || nearest->front() != os::lower_case(word).front()) return "";
  return fmt::format(" Did you mean '{}'?", *nearest);
}

}  // namespace

Result<std::vector<std::string>> with_first_word_known(const CLI::App& app,
                                                       std::vector<std::string> words) {
  if (words.size() < 2) return words;
  if (words[1] == "version") words[1] = "--version";
  if (words[1] == "help") {
    words.erase(words.begin() + 1);
    words.emplace_back("--help");
  }
  const std::string& first = words[1];
  if (first == "--") return fail("a command must come before the two dashes.\n{}", kHowToCount);
  const auto dashes = std::ranges::find(words, "--");
  if (first == "record" && dashes != words.end() && dashes + 1 != words.end()) {
    return fail(
        "record is for a process that is running already.\n"
        "To capture a program from its start, use `opstat run -o FILE -- COMMAND`.");
  }
  const auto is_named = [&](const CLI::App* command) { return command->get_name() == first; };
  if (first.empty() || first.starts_with('-') || !app.get_subcommands(is_named).empty())
    return words;
  return fail("there is no command '{}'.{}\n{} `opstat --help` lists the commands.",
              os::printable(first), nearest_command(app, first), kHowToCount);
}

}  // namespace opstat::client
