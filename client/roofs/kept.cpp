#include "client/roofs/kept.h"

#include <nlohmann/json.hpp>

#include <filesystem>

#include "os/output_file.h"
#include "os/procfs.h"
#include "os/variables.h"

namespace opstat::client::roofs {
namespace {

using Json = nlohmann::ordered_json;

Result<std::filesystem::path> kept_path() {
  const std::string cache = os::variable("XDG_CACHE_HOME");
  const std::string home = os::variable("HOME");
  if (cache.empty() && home.empty()) return fail("neither XDG_CACHE_HOME nor HOME is set");
  return std::filesystem::path(cache.empty() ? home + "/.cache" : cache) / "opstat/roofs.json";
}

void read_speed(const Json& json, const std::string& key, v1::Roofs::Speed& out) {
  out.set_best(json.at(key));
  out.set_median(json.at("median_" + key));
}

// It throws if a key is missing or has another type.
v1::Roofs roofs_in(const Json& json) {
  v1::Roofs roofs;
  roofs.set_host(json.at("host").get<std::string>());
  roofs.set_cpu(json.at("cpu").get<std::string>());
  roofs.set_start(json.at("start").get<std::string>());
  roofs.set_noisy(json.at("noisy"));
  roofs.set_denormal_slowdown(json.value("denormal_slowdown", 0.0));
  for (const Json& note : json.at("notes")) roofs.add_notes(note.get<std::string>());
  for (const Json& each : json.at("compute")) {
    v1::Roofs::Compute& roof = *roofs.add_compute();
    roof.set_isa(each.at("isa").get<std::string>());
    roof.set_type(each.at("type").get<std::string>());
    roof.set_threads(each.at("threads"));
    read_speed(each, "gops", *roof.mutable_gops());
  }
  for (const Json& each : json.at("memory")) {
    v1::Roofs::Memory& roof = *roofs.add_memory();
    roof.set_level(each.at("level").get<std::string>());
    roof.set_threads(each.at("threads"));
    roof.set_bytes(each.at("bytes"));
    roof.set_capacity_bytes(each.value("capacity_bytes", uint64_t{0}));
    read_speed(each, "gbps", *roof.mutable_gbps());
  }
  return roofs;
}

}  // namespace

Json json_of(const v1::Roofs& roofs) {
  Json json{{"schema", 1},
            {"host", roofs.host()},
            {"cpu", roofs.cpu()},
            {"start", roofs.start()},
            {"noisy", roofs.noisy()},
            {"notes", roofs.notes()},
            {"denormal_slowdown", roofs.denormal_slowdown()}};
  for (const v1::Roofs::Compute& roof : roofs.compute()) {
    json["compute"].push_back({{"isa", roof.isa()},
                               {"type", roof.type()},
                               {"threads", roof.threads()},
                               {"gops", roof.gops().best()},
                               {"median_gops", roof.gops().median()}});
  }
  for (const v1::Roofs::Memory& roof : roofs.memory()) {
    json["memory"].push_back({{"level", roof.level()},
                              {"bytes", roof.bytes()},
                              {"threads", roof.threads()},
                              {"gbps", roof.gbps().best()},
                              {"median_gbps", roof.gbps().median()}});
    if (roof.capacity_bytes()) json["memory"].back()["capacity_bytes"] = roof.capacity_bytes();
  }
  return json;
}

Result<> keep(const v1::Roofs& roofs) {
  const auto path = kept_path();
  if (!path) return fail(path.error());
  std::error_code ignored;  // opening the file names the cause
  std::filesystem::create_directories(path->parent_path(), ignored);
  auto file = os::OutputFile::open(*path);
  if (!file) return fail(file.error());
  return file->write(json_of(roofs).dump(1, ' ', true) + '\n').and_then([&] {
    return file->commit();
  });
}

std::optional<v1::Roofs> kept_for(const std::string& cpu) {
  try {
    v1::Roofs roofs = roofs_in(Json::parse(os::read_file(kept_path().value_or("")).value_or("")));
    if (roofs.cpu() == cpu) return roofs;
    return std::nullopt;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

}  // namespace opstat::client::roofs
