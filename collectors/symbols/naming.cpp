#include "collectors/symbols/naming.h"

#include <sstream>

#include "opstat/v1/report.pb.h"
#include "os/procfs.h"
#include "os/text.h"

namespace opstat::collectors {
namespace {

constexpr size_t kMostPerfMapBytes = size_t{64} << 20;

// Its lines are "START SIZE NAME", in hexadecimal. Where code was replaced, the later one holds.
void name_generated(const os::Fd& perf_map,
                    const std::map<uint64_t, std::vector<v1::Code*>>& wanted) {
  std::istringstream lines(os::read_file(perf_map, kMostPerfMapBytes).value_or(""));
  for (std::string line; std::getline(lines, line);) {
    std::istringstream fields(line);
    uint64_t start = 0;
    uint64_t bytes = 0;
    std::string name;
    if (!std::getline(fields >> std::hex >> start >> bytes, name)) continue;
    name = os::valid_utf8(os::trim(name).substr(0, 1024));
    for (auto at = wanted.lower_bound(start); at != wanted.end() && at->first - start < bytes;
         ++at) {
      for (v1::Code* code : at->second) code->set_symbol(name);
    }
  }
}

}  // namespace

void Naming::add(const AddressSpace::Places& places, profile::CodeId code, v1::Code& out) {
  const AddressSpace::Spot& spot = places.spots[code];
  out.set_file(spot.binary ? spot.binary->path() : "[generated]");
  out.set_address(spot.offset);
  if (spot.binary) {
    in_binaries_[spot.binary][spot.offset].push_back(&out);
  } else if (places.perf_map) {
    generated_[places.perf_map][spot.offset].push_back(&out);
  }
}

void Naming::finish(bool lines) {
  for (const auto& [perf_map, wanted] : generated_) name_generated(*perf_map, wanted);
  for (const auto& [binary, wanted] : in_binaries_) {
    std::vector<uint64_t> offsets;
    for (const auto& [offset, codes] : wanted) offsets.push_back(offset);
    const std::vector<CodeName> names = binary->names_at(offsets, lines);
    for (size_t index = 0; index < names.size(); ++index) {
      for (v1::Code* code : wanted.at(offsets[index])) {
        code->set_address(names[index].address);
        code->set_symbol(names[index].symbol);
        if (const auto& found = names[index].multiplications) {
          code->set_decoded(true);
          code->set_isa(std::string(found->isa));
          code->set_type(std::string(found->type));
        }
        if (!lines) continue;
        code->set_source_file(names[index].source_file);
        code->set_line(names[index].line);
      }
    }
  }
}

}  // namespace opstat::collectors
