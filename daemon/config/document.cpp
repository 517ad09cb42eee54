#include "daemon/config/document.h"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <set>

#include "os/text.h"

namespace opstat::daemon {
namespace {

Result<std::string> read_whole(const std::string& path) {
  constexpr size_t kMostBytes = size_t{1} << 20;
  const std::unique_ptr<FILE, int (*)(FILE*)> file(fopen(path.c_str(), "re"), fclose);
  std::string text(kMostBytes + 1, '\0');
  if (file) text.resize(fread(text.data(), 1, text.size(), file.get()));
  if (!file || ferror(file.get())) return fail_errno("cannot read " + os::printable(path));
  if (text.size() > kMostBytes) return fail("{} is over the limit of 1 MB", os::printable(path));
  if (text.find('\0') != std::string::npos)
    return fail("{} is not UTF-8 text; is it saved as UTF-16?", os::printable(path));
  return text;
}

std::string section_of(const std::string& key) { return key.substr(0, key.rfind('.') + 1); }

}  // namespace

struct Flattener {
  using Entry = Document::Entry;

  static Document::Value value_of(const toml::node& node) {
    return {node.source().begin.line, node.value_exact<std::string>(), node.value_exact<int64_t>()};
  }

  static void add(const toml::table& table, const std::string& section, Document& out) {
    for (const auto& [name, node] : table) {
      const std::string key = section + std::string(name.str());
      Entry& entry = out.entries_[key] = {Entry::Kind::kValue, name.source().begin.line};
      if (node.is_table() && section.empty()) {
        entry.kind = Entry::Kind::kSection;
        add(*node.as_table(), key + ".", out);
      } else if (const toml::array* list = node.as_array()) {
        entry.kind = Entry::Kind::kList;
        for (const toml::node& item : *list) entry.values.push_back(value_of(item));
      } else {
        entry.values.push_back(value_of(node));
      }
    }
  }
};

Result<Document> Document::read(const std::string& path) {
  const auto text = read_whole(path);
  if (!text) return fail(text.error());
  Document document;
  document.path_ = os::printable(path);
  try {
    Flattener::add(toml::parse(*text), "", document);
  } catch (const toml::parse_error& error) {
    const size_t number = error.source().begin.line;
    const auto lines = os::split(*text, '\n');
    const std::string_view line = os::trim(lines.at(std::min(number, lines.size()) - 1));
    const bool bare = line.find('=') != std::string::npos &&
                      line.find_first_of("\"'") == std::string::npos &&
                      error.description().find("redefine") == std::string::npos;
    return fail("{}:{}: `{}` is not TOML{} ({})", document.path_, number,
                os::shorten(os::printable(line), 60), bare ? "; text needs straight quotes" : "",
                os::printable(error.description()));
  }
  return document;
}

const Document::Entry* Document::ask_for(const std::string& key) {
  known_.push_back(key);
  return has(key) ? &entries_.at(key) : nullptr;
}

void Document::complain(const std::string& key, const std::string& message) {
  faults_.emplace(entries_.at(key).line, fmt::format("{}: {}", key, message));
}

void Document::text(const std::string& key, const Take& take) {
  if (!has(key) || entries_.at(key).kind == Entry::Kind::kValue) return texts(key, take);
  ask_for(key);
  complain(key, "it must be one text in quotes");
}

void Document::texts(const std::string& key, const Take& take) {
  const Entry* entry = ask_for(key);
  if (!entry) return;
  for (const Value& value : entry->values) {
    const Result<> taken =
        value.text ? take(std::string(os::trim(*value.text))) : fail("it must be text in quotes");
    if (!taken) faults_.emplace(value.line, fmt::format("{}: {}", key, taken.error().message));
  }
}

std::optional<std::string> Document::choice(const std::string& key,
                                            const std::vector<std::string>& choices) {
  std::optional<std::string> chosen;
  text(key, [&](const std::string& given) -> Result<> {
    const auto nearest = os::nearest(given.substr(0, 64), choices);
    if (nearest != os::lower_case(given)) {
      return fail("'{}' is not one of {}{}", os::printable(given), fmt::join(choices, ", "),
                  nearest ? fmt::format(". Did you mean '{}'?", *nearest) : "");
    }
    chosen = nearest;
    return {};
  });
  return chosen;
}

std::optional<size_t> Document::number(const std::string& key, int64_t least, int64_t most) {
  const Entry* entry = ask_for(key);
  if (!entry) return std::nullopt;
  const auto given = entry->kind == Entry::Kind::kValue ? entry->values[0].number : std::nullopt;
  if (given >= least && given <= most) return static_cast<size_t>(*given);
  complain(key,
           fmt::format("it must be a whole number from {} to {}, without quotes", least, most));
  return std::nullopt;
}

std::string Document::hint_for(const std::string& key, bool is_section) const {
  const std::string section = section_of(key);
  const std::string name = key.substr(section.size(), 64);
  std::vector<std::string> names;
  for (const std::string& known : known_) {
    const std::string its_section = section_of(known);
    if (!is_section && its_section == name + ".")
      return fmt::format("It is a section: [{}].", name);
    const std::string its_name = known.substr(its_section.size());
    if (!is_section && its_section != section && its_name == os::lower_case(name)) {
      return its_section.empty() ? "It belongs at the top, before any section."
                                 : fmt::format("It belongs under [{}].",
                                               its_section.substr(0, its_section.size() - 1));
    }
    if (is_section && !its_section.empty())
      names.push_back(its_section.substr(0, its_section.size() - 1));
    if (!is_section && its_section == section) names.push_back(its_name);
  }
  names.erase(std::unique(names.begin(), names.end()), names.end());
  const auto nearest = os::nearest(name, names);
  return nearest ? fmt::format("Did you mean '{}'?", *nearest)
                 : fmt::format("There are: {}.", fmt::join(names, ", "));
}

Result<> Document::finish() {
  constexpr size_t kMostShown = 20;
  std::set<std::string> sections;
  for (const std::string& known : known_) sections.insert(section_of(known));
  for (const auto& [key, entry] : entries_) {
    const bool is_section = entry.kind == Entry::Kind::kSection;
    const bool is_known = is_section ? sections.contains(key + ".")
                                     : std::count(known_.begin(), known_.end(), key) > 0;
    const bool in_unknown = !sections.contains(section_of(key)) &&
                            has(key.substr(0, key.find('.'))) && key.find('.') != std::string::npos;
    if (is_known || in_unknown) continue;
    faults_.emplace(entry.line,
                    fmt::format("there is no {} '{}'. {}", is_section ? "section" : "key",
                                os::printable(key), hint_for(key, is_section)));
  }
  std::vector<std::string> lines;
  for (const auto& [line, fault] : faults_) {
    if (lines.size() < kMostShown) lines.push_back(fmt::format("{}:{}: {}", path_, line, fault));
  }
  return lines.empty() ? Result<>() : fail("{}", fmt::join(lines, "\n"));
}

}  // namespace opstat::daemon
