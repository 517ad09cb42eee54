#include "client/model/blocks.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "client/model/known_events.h"
#include "client/model/layers.h"
#include "client/model/view.h"

namespace opstat::client {
namespace {

constexpr std::string_view kDigits = "0123456789";

// A name, cut before and after each number that may be a block's. So odd pieces are numbers.
struct Pieces {
  std::vector<std::string_view> all;
  bool is_serial = false;  // as MatMul_12: an exporter's count, which needs equal shapes too
};

// A number that hangs on a word, as in fc1, tells the layers of one block apart.
Pieces cut_at_numbers(std::string_view name, bool after_underscore) {
  Pieces pieces{{}, after_underscore};
  size_t done = 0;
  for (size_t at = name.find_first_of(kDigits); at != std::string_view::npos;) {
    const size_t end = std::min(name.find_first_not_of(kDigits, at), name.size());
    const std::string_view before = name.substr(0, at);
    const bool starts = after_underscore ? before.ends_with('_')
                                         : before.empty() || before.ends_with("_l") ||
                                               std::string_view(".-/[ :").find(before.back()) !=
                                                   std::string_view::npos;
    if (starts && (end == name.size() || !std::isalpha(static_cast<unsigned char>(name[end])))) {
      pieces.all.insert(pieces.all.end(),
                        {name.substr(done, at - done), name.substr(at, end - at)});
      done = end;
    }
    at = name.find_first_of(kDigits, end);
  }
  pieces.all.push_back(name.substr(done));
  return pieces;
}

Pieces pieces_of(std::string_view name) {
  const Pieces pieces = cut_at_numbers(name, false);
  return pieces.all.size() > 1 ? pieces : cut_at_numbers(name, true);
}

// The module around a layer, or nothing.
std::string_view module_around(std::string_view name) {
  const size_t last = name.find_last_of("./");
  return name.substr(0, last == std::string_view::npos ? 0 : last);
}

// A * in the module's name stands for any number.
bool is_in_module(std::string_view name, std::string_view module) {
  for (const char next : module) {
    const size_t digits = next == '*' ? std::min(name.find_first_not_of(kDigits), name.size()) : 0;
    if (digits == 0 && !name.starts_with(next)) return false;
    name.remove_prefix(std::max<size_t>(digits, 1));
  }
  return name.empty() || name.starts_with('.') || name.starts_with('/');
}

// Keeps the heaviest blocks, and gives the others' rows to the modules around them, so that a few
// rows hold nearly all of the time. The innermost module that is heavy enough gets a row.
class ModuleFolder {
 public:
  ModuleFolder(std::vector<ReportRow>& rows, std::optional<size_t> misses) : rows_(rows) {
    const auto misses_in = [&](const ReportRow& row) {
      return static_cast<double>(misses ? row.counts[*misses].value_or(Sum{}).self : 0);
    };
    double all_ns = 1;
    double all_misses = 1;
    for (const ReportRow& row : rows) {
      all_ns += static_cast<double>(row.self_ns);
      all_misses += misses_in(row);
    }
    std::map<std::pair<std::string, std::string>, Block> blocks;
    for (size_t index = 0; index < rows.size(); ++index) {
      Block& block = blocks[{rows[index].group, rows[index].group_type}];
      const double share = static_cast<double>(rows[index].self_ns) / all_ns;
      block.time_share += share;
      block.weight += share + misses_in(rows[index]) / all_misses;
      block.rows.push_back(index);
    }
    for (auto& [key, block] : blocks) blocks_.emplace_back(key.first, std::move(block));
  }

  void fit_into(size_t limit) {
    constexpr double kEnough = 0.94;
    std::vector<double> shares;
    for (const auto& [name, block] : blocks_) shares.push_back(block.time_share);
    std::ranges::sort(shares, std::greater());
    shares.resize(std::min(shares.size(), limit));
    if (std::accumulate(shares.begin(), shares.end(), 0.0) >= kEnough) return;
    double least = 0.002;
    while (fold(least).rows > limit) least *= 1.1;
    for (const auto& [module, block] : fold(least).modules) {
      if (block.blocks > 1) give_rows_to(module, block);
    }
  }

 private:
  struct Block {
    double weight = 0;
    double time_share = 0;
    size_t blocks = 1;
    std::vector<size_t> rows{};
  };
  struct Folded {
    size_t rows = 0;
    std::vector<std::pair<std::string, Block>> modules;
  };

  Folded fold(double least) const {
    // The longest name first, so that a module comes after all that is in it.
    std::map<std::pair<size_t, std::string_view>, Block, std::greater<>> modules;
    Folded folded;
    const auto pass_on = [&](const Block& block, std::string_view name, bool has_row) {
      folded.rows += has_row;
      Block& module = modules.try_emplace({name.size(), name}, Block{.blocks = 0}).first->second;
      if (has_row) return;
      module.weight += block.weight;
      module.blocks += block.blocks;
      module.rows.insert(module.rows.end(), block.rows.begin(), block.rows.end());
    };
    for (const auto& [name, block] : blocks_) pass_on(block, name, block.weight >= least);
    for (auto next = modules.begin(); next != modules.end(); next = modules.erase(next)) {
      const auto& [key, module] = *next;
      if (key.second.empty()) continue;
      // What an outermost module does not show is in no row.
      const std::string_view outer = module_around(key.second);
      const bool has_row = module.weight >= (outer.empty() ? least / 4 : least);
      if (has_row) folded.modules.emplace_back(key.second, module);
      pass_on(module, outer, has_row);
    }
    return folded;
  }

  void give_rows_to(const std::string& name, const Block& module) {
    const auto all_in_it = std::ranges::count_if(
        blocks_, [&](const auto& block) { return is_in_module(block.first, name); });
    const bool is_whole = static_cast<size_t>(all_in_it) == module.blocks;
    for (const size_t index : module.rows) {
      rows_[index].group = name;
      rows_[index].group_type = is_whole ? kWholeModule : kRestOfModule;
    }
  }

  std::vector<ReportRow>& rows_;
  std::vector<std::pair<std::string, Block>> blocks_;
};

}  // namespace

std::vector<std::string> block_names(const std::vector<LayerName>& layers) {
  std::vector<Pieces> pieces;
  std::map<std::string, std::vector<size_t>> twins;
  std::vector<std::string> names;
  for (const LayerName& layer : layers) {
    const Pieces& cut = pieces.emplace_back(pieces_of(layer.name));
    std::string key = std::to_string(cut.all.size()).append(" ").append(layer.type) + '\0';
    for (size_t piece = 0; piece < cut.all.size(); piece += 2) key.append(cut.all[piece]) += '\0';
    if (cut.all.size() > 1)
      twins[key.append(cut.is_serial ? layer.shape : "")].push_back(names.size());
    names.emplace_back(layer.name);
  }
  std::map<std::pair<std::string, std::string_view>, int> sets_named;
  for (const auto& [key, members] : twins) {
    const std::vector<std::string_view>& first = pieces[members[0]].all;
    std::string shared;
    for (size_t piece = 0; piece < first.size(); ++piece) {
      const auto differs = [&](size_t twin) { return pieces[twin].all.at(piece) != first[piece]; };
      shared += std::ranges::any_of(members, differs) ? "*" : first[piece];
    }
    if (pieces[members[0]].is_serial && members.size() > 1) {
      const int sets = ++sets_named[{shared, layers[members[0]].type}];
      if (sets > 1) shared += " #" + std::to_string(sets);
    }
    for (const size_t twin : members) names[twin] = shared;
  }
  return names;
}

std::vector<std::string> block_names(const std::vector<ReportRow>& layers) {
  std::vector<LayerName> names;
  names.reserve(layers.size());
  for (const ReportRow& row : layers) names.push_back({row.name, row.type, row.shape});
  return block_names(names);
}

bool needs_blocks(const v1::Process& process, v1::Stage stage, const Query& query) {
  const View layers(process, stage, query.with(kByLayer));
  if (layers.rows.size() < query.limit.value_or(0) || layers.hidden_rows == 0) return false;
  if (layers.hidden.self_ns > layers.all_ops.self_ns / 4) return true;
  const std::vector<std::string> names = block_names(fold_into_layers(process, stage));
  return 2 * std::set(names.begin(), names.end()).size() <= names.size();
}

std::vector<ReportRow> block_rows(const v1::Process& process, v1::Stage stage, const Query& query) {
  std::vector<ReportRow> rows = fold_into_layers(process, stage);
  std::vector<std::string> names = block_names(rows);
  for (size_t index = 0; index < rows.size(); ++index) {
    rows[index].group = std::move(names[index]);
    rows[index].group_type = rows[index].type;
  }
  if (query.folds_modules && query.limit.value_or(0) > 0)
    ModuleFolder(rows, KnownEvents(process).misses).fit_into(*query.limit);
  return rows;
}

}  // namespace opstat::client
