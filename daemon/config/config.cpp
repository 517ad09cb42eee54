#include "daemon/config/config.h"

#include <filesystem>

#include "daemon/config/document.h"
#include "os/text.h"
#include "os/tls_files.h"

namespace opstat::daemon {
namespace {

Result<> add_user(const std::string& name, Users& users) {
  const bool is_group = name.starts_with('@');
  const auto id = is_group ? find_group(name.substr(1)) : find_user(name);
  if (id) (is_group ? users.groups : users.users).insert(*id);
  users.all = users.all || name == "*";
  if (id || name == "*") return {};
  return fail(
      "this machine has no {} '{}'{}", is_group ? "group" : "user",
      os::printable(name.substr(is_group)),
      !is_group && find_group(name) ? fmt::format(". Did you mean the group, '@{}'?", name) : "");
}

Document::Take into(std::string& value,
                    const std::function<Result<std::string>(const std::string&)>& make) {
  return [&value, make](const std::string& given) {
    return make(given).map([&](std::string made) { value = std::move(made); });
  };
}

void read_counting(Document& file, Config& config) {
  CountingOptions& counting = config.counting;
  std::string events;
  file.texts("counting.events", [&](const std::string& more) {
    return collectors::parse_events(events + "," + more)
        .map([&](std::vector<collectors::Event> all) {
          events += "," + more;
          counting.events = std::move(all);
        });
  });
  counting.mode = mode_of(file.choice("counting.mode", kModeWords).value_or("sampled"));
  counting.follow_workers = file.choice("counting.scope", {"process", "thread"}) != "thread";
  counting.every = static_cast<uint32_t>(file.number("counting.every", 1, INT32_MAX).value_or(1));
  config.fixed.kernel_clock = file.choice("counting.clock", {"auto", "kernel"}) == "kernel";
  size_t& megabytes = config.fixed.flight_recorder_mb;
  megabytes = file.number("counting.flight_recorder_mb", 0, INT32_MAX).value_or(megabytes);
  size_t& cpus = config.fixed.inherit_cpus;
  cpus = file.number("counting.inherit_cpus", 0, 8192).value_or(cpus);
}

Result<std::string> absolute_path(const std::string& path) {
  if (!path.starts_with('/')) return fail("the path must start with /");
  return path;
}

void read_users(Document& file, const std::string& key, Users& users) {
  if (file.has(key)) users = {};
  file.texts(key, [&](const std::string& name) { return add_user(name, users); });
}

RemoteConfig read_remote(Document& file, const std::filesystem::path& folder) {
  RemoteConfig remote;
  const auto certificates = [&](const std::string& path) {
    return os::read_certificates(folder / path);
  };
  file.text("remote.listen", into(remote.listen, os::parse_address));
  file.text("remote.certificate", into(remote.certificate, certificates));
  file.text("remote.key", into(remote.key, [&](const std::string& path) -> Result<std::string> {
              return remote.certificate.empty() ? ""
                                                : os::read_key(folder / path, remote.certificate);
            }));
  file.text("remote.client_ca", into(remote.client_ca, certificates));
  for (const auto& each :
       {std::pair("remote.view", &remote.view), std::pair("remote.control", &remote.control)}) {
    file.texts(each.first, [&](const std::string& name) -> Result<> {
      if (name.empty() || name == "*") return fail("each certificate must be named");
      each.second->insert(os::lower_case(name));
      return {};
    });
  }
  for (const std::string key : {"listen", "certificate", "key", "client_ca"}) {
    if (file.has("remote") && !file.has("remote." + key))
      file.complain("remote",
                    fmt::format("it lacks '{}'; there is no TCP without mutual TLS", key));
  }
  return remote;
}

MetricsConfig read_metrics(Document& file) {
  MetricsConfig metrics;
  file.text("metrics.listen", into(metrics.listen, [](const std::string& typed) {
              return os::parse_address(typed).and_then([](const std::string& address) {
                return address.starts_with('[') ? fail("/metrics is served over IPv4 only")
                                                : Result<std::string>(address);
              });
            }));
  read_users(file, "metrics.users", metrics.series.users);
  if (!metrics.series.users.groups.empty())
    file.complain("metrics.users", "it takes users, and no groups");
  size_t& most = metrics.series.most_of_user;
  most = file.number("metrics.ops_per_user", 1, 100'000).value_or(most);
  return metrics;
}

}  // namespace

Mode mode_of(const std::string& word) {
  return word == "off" ? Mode::kOff : word == "exact" ? Mode::kExact : Mode::kSampled;
}

Config Config::defaults() {
  Config config;
  config.counting.events = collectors::parse_events("").value();
  config.counting.mode = Mode::kSampled;
  if (const auto group = find_group("opstat")) config.access.view_all.groups.insert(*group);
  return config;
}

Result<Config> Config::read(const std::string& path) {
  auto file = Document::read(path);
  if (!file) return fail(file.error());
  Config config = defaults();
  config.log_level = file->choice("log_level", kLogLevels).value_or(config.log_level);
  read_counting(*file, config);
  read_users(*file, "access.view_all", config.access.view_all);
  read_users(*file, "access.kernel_events", config.access.kernel_events);
  for (size_t index = 0; index < kLimits.size(); ++index) {
    const int64_t most = static_cast<Resource>(index) == Resource::kTime ? 100 : INT32_MAX;
    size_t& limit = config.limits.at(index);
    limit = file->number(fmt::format("limits.{}", kLimits[index].key), 1, most).value_or(limit);
  }
  file->text("kubernetes.container_logs", into(config.fixed.container_logs, absolute_path));
  config.remote = read_remote(*file, std::filesystem::path(path).parent_path());
  config.metrics = read_metrics(*file);
  if (!file->has("remote")) config.remote.reset();
  if (!file->has("metrics")) config.metrics.reset();
  return file->finish().map([&] { return config; });
}

}  // namespace opstat::daemon
