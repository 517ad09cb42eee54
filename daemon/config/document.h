// A TOML file whose keys are asked for one by one. It gathers what is wrong, with the lines.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "os/error.h"

namespace opstat::daemon {

class Document {
 public:
  using Take = std::function<Result<>(const std::string&)>;

  static Result<Document> read(const std::string& path);

  bool has(const std::string& key) const { return entries_.contains(key); }

  // Each takes a key such as "limits.threads", and does nothing if the file lacks it.
  void text(const std::string& key, const Take& take);
  // For each in a list, or for one alone.
  void texts(const std::string& key, const Take& take);
  // In any letter case.
  std::optional<std::string> choice(const std::string& key,
                                    const std::vector<std::string>& choices);
  std::optional<size_t> number(const std::string& key, int64_t least, int64_t most);

  // At the line of a key or a section that the file has.
  void complain(const std::string& key, const std::string& message);
  // What nobody has asked for is unknown.
  Result<> finish();

 private:
  friend struct Flattener;
  struct Value {
    uint32_t line = 0;
    std::optional<std::string> text{};
    std::optional<int64_t> number{};
  };
  struct Entry {
    enum class Kind : uint8_t { kSection, kValue, kList };
    Kind kind = Kind::kValue;
    uint32_t line = 0;
    std::vector<Value> values{};
  };

  const Entry* ask_for(const std::string& key);
  std::string hint_for(const std::string& key, bool is_section) const;

  std::string path_;
  std::map<std::string, Entry> entries_;
  std::vector<std::string> known_;
  std::multimap<uint32_t, std::string> faults_;  // by line
};

}  // namespace opstat::daemon
