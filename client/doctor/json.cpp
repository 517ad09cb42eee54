#include "client/doctor/json.h"

#include <linux/perf_event.h>
#include <nlohmann/json.hpp>

#include "client/doctor/self_test.h"
#include "client/render/data/json.h"
#include "collectors/events/machine.h"
#include "collectors/events/portable.h"
#include "os/procfs.h"
#include "os/text.h"

namespace opstat::client {
namespace {

using Json = nlohmann::ordered_json;

// Those of the names that are files of text there.
Json files_in(const std::string& folder, const std::vector<std::string>& names) {
  Json files = Json::object();
  for (const std::string& name : names) {
    if (const auto text = os::read_file(fmt::format("{}/{}", folder, name)); text && !text->empty())
      files[name] = *text;
  }
  return files;
}

Json first_cpu() {
  Json cpu = Json::object();
  const std::string text = os::read_file("/proc/cpuinfo").value_or("");
  for (const std::string_view line :
       os::split(std::string_view(text).substr(0, text.find("\n\n")), '\n')) {
    const size_t colon = line.find(':');
    cpu[std::string(os::trim(line.substr(0, colon)))] = os::trim(line.substr(colon + 1));
  }
  return cpu;
}

Json caches() {
  const std::string folder = "/sys/devices/system/cpu/cpu0/cache/";
  Json all = Json::array();
  for (const std::string& index : os::list_folder(folder)) {
    if (index.starts_with("index"))
      all.push_back(files_in(folder + index, {"level", "type", "size", "shared_cpu_list"}));
  }
  return all;
}

// With the raw codes that opstat's own names of events stand for on each.
Json kinds_of_core() {
  const collectors::Machine& machine = collectors::Machine::here();
  Json kinds = Json::array();
  for (const collectors::CoreKind& kind : machine.kinds) {
    const std::string& folder = kind.pmu.folder;
    Json json{{"id", kind.id},
              {"known_as", kind.core ? Json(kind.core->name) : Json()},
              {"pmu", kind.pmu.name},
              {"files", files_in(folder, {"type", "cpus", "rdpmc"})},
              {"caps", files_in(folder + "/caps", os::list_folder(folder + "/caps"))},
              {"events", Json::object()}};
    for (const std::string& name : collectors::known_names()) {
      const auto events = collectors::parse_events(name);
      if (!events || events->front().name != name || events->front().codes.size() <= kinds.size())
        continue;
      const auto& code = events->front().codes[kinds.size()];
      if (!code || code->type < PERF_TYPE_RAW) continue;
      json["events"][name] = {{"type", code->type}, {"config", fmt::format("{:#x}", code->config)}};
      if (code->config1) json["events"][name]["config1"] = fmt::format("{:#x}", code->config1);
    }
    kinds.push_back(std::move(json));
  }
  return kinds;
}

// Nothing in it tells of the user or the host.
Json counts_of(const Examination::Run& run) {
  if (!run) return {{"error", run.error().message}};
  const Json process = Json::parse(json_of(*run, {}, true))["processes"][0];
  Json json;
  for (const char* key : {"mode", "events", "notes", "total", "unattributed"})
    json[key] = process[key];
  json["read_by"] = process["threads"].empty() ? "" : process["threads"][0].value("read_by", "");
  for (const Json& op : process["ops"]) {
    json["ops"].push_back({{"name", op["name"]},
                           {"pmu", op["type"]},
                           {"calls", op["calls"]},
                           {"wall_ns", op["time_ns"]["total"]},
                           {"counters", op["counters"]},
                           {"derived", op["derived"]}});
  }
  return json;
}

}  // namespace

std::string doctor_json(const Examination& found, const std::vector<Check>& checks) {
  Json json{{"schema", 1}, {"opstat", OPSTAT_RELEASE}, {"checks", Json::array()}};
  for (const Check& each : checks) {
    json["checks"].push_back({{"subject", each.subject},
                              {"verdict", word_of(each.verdict)},
                              {"text", each.text},
                              {"remedy", each.remedy}});
  }
  json["kernel"] =
      files_in("/proc/sys/kernel",
               {"osrelease", "version", "perf_event_paranoid", "perf_event_max_sample_rate",
                "perf_event_mlock_kb", "perf_user_access", "nmi_watchdog"});
  json["system"] =
      files_in("/sys/devices/system",
               {"cpu/online", "cpu/smt/active", "clocksource/clocksource0/current_clocksource"});
  json["cpuinfo"] = first_cpu();
  json["caches"] = caches();
  json["kinds_of_core"] = kinds_of_core();
  json["a_call_has"] = {{"loop_instructions", kLoopInstructions},
                        {"chased_pointers", kChasedPointers},
                        {"touched_pages", kTouchedPages},
                        {"random_branches", kRandomBranches},
                        {"streamed_bytes", kStreamedBytes}};
  json["self_tests"] = {{"exact", counts_of(found.exact)}, {"sampled", counts_of(found.sampled)}};
  if (found.dram_bytes) json["self_tests"]["dram-bytes"] = counts_of(*found.dram_bytes);
  for (const auto& [events, run] : found.sets) json["self_tests"][events] = counts_of(run);
  return json.dump(1, ' ', true, Json::error_handler_t::replace) + '\n';
}

}  // namespace opstat::client
