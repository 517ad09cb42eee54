#include "client/roofs/roofs.h"

#include <nlohmann/json.hpp>

#include <filesystem>
#include <set>

#include "client/commands/commands.h"
#include "client/commands/output.h"
#include "client/model/numbers.h"
#include "client/render/table/page.h"
#include "collectors/events/describe.h"
#include "os/clock.h"
#include "os/output_file.h"
#include "os/variables.h"

namespace opstat::client {
namespace {

std::string roofs_json(const roofs::Roofs& all, const v1::Report& machine) {
  nlohmann::ordered_json json{{"schema", 1},           {"host", machine.host()},
                              {"cpu", machine.cpu()},  {"start", iso_time(machine.start_unix_ns())},
                              {"noisy", all.is_noisy}, {"notes", all.notes}};
  for (const roofs::ComputeRoof& roof : all.compute) {
    json["compute"].push_back({{"isa", roof.isa},
                               {"type", roof.type},
                               {"threads", roof.threads},
                               {"gops", roof.gops.best},
                               {"median_gops", roof.gops.median}});
  }
  for (const roofs::MemoryRoof& roof : all.memory) {
    json["memory"].push_back({{"level", roof.level},
                              {"bytes", roof.bytes},
                              {"threads", roof.threads},
                              {"gbps", roof.gbps.best},
                              {"median_gbps", roof.gbps.median}});
    if (roof.capacity) json["memory"].back()["capacity_bytes"] = roof.capacity;
  }
  return json.dump(1, ' ', true) + '\n';
}

std::string speed_text(roofs::Speed speed) {
  const int decimals = speed.best < 100 ? 1 : 0;
  const std::string best = fixed_text(speed.best, decimals);
  return speed.median < 0.9 * speed.best ? fixed_text(speed.median, decimals) + ".." + best : best;
}

bool is_same_roof(const roofs::ComputeRoof& a, const roofs::ComputeRoof& b) {
  return a.isa == b.isa && a.type == b.type;
}
bool is_same_roof(const roofs::MemoryRoof& a, const roofs::MemoryRoof& b) {
  return a.level == b.level;
}

// One row for each of the first team's roofs, and a column for each team.
template <typename Roof>
Page roof_table(const std::vector<Roof>& all, roofs::Speed Roof::*speed,
                std::vector<Column> columns, const auto& cells_of) {
  std::vector<const Roof*> rows;
  std::set<size_t> teams;
  for (const Roof& roof : all) {
    teams.insert(roof.threads);
    if (roof.threads > 1) continue;
    rows.push_back(&roof);
    for (auto column = columns.begin(); const std::string& cell : cells_of(roof))
      column++->cells.push_back(cell);
  }
  for (const size_t threads : teams) {
    Column& column =
        columns.emplace_back(Column{plural(threads, "thread"), Column::Kind::kNumber, {}});
    for (const Roof* row : rows) {
      const auto found = std::ranges::find_if(all, [&](const Roof& roof) {
        return roof.threads == threads && is_same_roof(roof, *row);
      });
      column.cells.push_back(found == all.end() ? "" : speed_text((*found).*speed));
    }
  }
  return Page::table(std::move(columns));
}

Page roofs_page(const roofs::Roofs& all, const v1::Report& machine) {
  using Kind = Column::Kind;
  const auto size_text = [](size_t bytes) {
    return bytes >= 1 << 20 ? fmt::format("{:g} MB", static_cast<double>(bytes) / (1 << 20))
           : bytes          ? fmt::format("{} KB", bytes >> 10)
                            : "";
  };
  Page page = Page::title(machine.cpu()) + Page::gap() + Page::title("Arithmetic, in GOP/s");
  page += roof_table(all.compute, &roofs::ComputeRoof::gops,
                     {{"ISA", Kind::kText, {}}, {"TYPE", Kind::kText, {}}}, [](const auto& roof) {
                       return std::array{roof.isa, roof.type};
                     });
  page += Page::gap() + Page::title("Reading, in GB/s");
  page +=
      roof_table(all.memory, &roofs::MemoryRoof::gbps,
                 {{"LEVEL", Kind::kText, {}}, {"HOLDS", Kind::kNumber, {}}}, [&](const auto& roof) {
                   return std::array{roof.level, size_text(roof.capacity)};
                 });
  page += Page::gap() + Page::footnote("A multiplication and an addition are two operations.") +
          Page::footnote("HOLDS is for one thread.") +
          Page::legend_of_mark("..", "A range goes from the median trial to the best.");
  for (const std::string& note : all.notes) page += Page::note(note);
  return page;
}

Result<> keep_roofs(const std::string& json) {
  std::string folder = os::variable("XDG_CACHE_HOME");
  if (folder.empty() && os::variable("HOME").empty())
    return fail("neither XDG_CACHE_HOME nor HOME is set");
  folder = (folder.empty() ? os::variable("HOME") + "/.cache" : folder) + "/opstat";
  std::error_code ignored;  // opening the file names the cause
  std::filesystem::create_directories(folder, ignored);
  auto file = os::OutputFile::open(folder + "/roofs.json");
  if (!file) return fail(file.error());
  return file->write(json).and_then([&] { return file->commit(); });
}

}  // namespace

int roofs_command(Format format) {
  v1::Report machine;
  collectors::describe_window(os::now_ns(), os::now_ns(), machine);
  const auto measured = roofs::measure_roofs();
  if (!measured) return complain(measured.error(), kFailed);
  const std::string json = roofs_json(*measured, machine);
  if (const auto kept = keep_roofs(json); !kept)
    print_notes({"The limits are not kept: " + kept.error().message});
  return print_out(format == Format::kJson ? json : roofs_page(*measured, machine).text());
}

}  // namespace opstat::client
