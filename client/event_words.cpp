#include "client/event_words.h"

#include "collectors/events/event.h"

namespace opstat::client {
namespace {

using Words = std::vector<std::string>;

// A list may end in a comma, so the word after that may yet be a command or a side to compare.
bool continues_list(const CLI::App& command, const std::string& list, Words::const_iterator next,
                    Words::const_iterator end) {
  if (next->starts_with(',')) return true;
  if (!list.ends_with(',') || next->empty() || next->starts_with('-')) return false;
  const bool takes_operands =
      !command.get_options(std::mem_fn(&CLI::Option::get_positional)).empty();
  if (!takes_operands || next->ends_with(',') || collectors::parse_events(*next)) return true;
  // A misspelled event is refused as one, where the command is yet to come.
  return std::find(next, end, "--") != end && next[1].starts_with('-');
}

}  // namespace

Words with_event_lists_joined(const CLI::App& app, std::span<char*> given) {
  Words words(given.begin(), given.end());
  const auto commands = app.get_subcommands(
      [&](const CLI::App* each) { return words.size() > 1 && each->get_name() == words[1]; });
  if (commands.empty()) return words;
  const CLI::App& command = *commands.front();
  const bool runs_command = command.get_option_no_throw("COMMAND") != nullptr;
  for (auto word = words.begin() + 2; word != words.end() && *word != "--"; ++word) {
    if (!word->starts_with('-')) {
      if (runs_command) break;
      continue;
    }
    const std::string name = word->substr(0, word->starts_with("--") ? word->find('=') : 2);
    const CLI::Option* option = command.get_option_no_throw(name);
    if (!option || option->get_expected_min() == 0) continue;
    if (name == *word && ++word == words.end()) break;  // its value is the next word
    while (option->check_lname("events") && word + 1 != words.end() &&
           continues_list(command, *word, word + 1, words.end())) {
      *word += word[1];
      words.erase(word + 1);
    }
  }
  return words;
}

}  // namespace opstat::client
