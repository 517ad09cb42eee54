// opstatd's configuration. packaging/opstatd.toml explains each key.
#pragma once

#include "daemon/counting.h"
#include "daemon/trust/users.h"

namespace opstat::daemon {

struct RemoteConfig {
  bool operator==(const RemoteConfig&) const = default;

  std::string listen;
  // The files' texts.
  std::string certificate;
  std::string key;
  std::string client_ca;
  // Names in certificates, in lower case.
  std::set<std::string> view;
  std::set<std::string> control;
};

struct MetricsConfig {
  std::string listen = "127.0.0.1:9877";
  SeriesTable::Options series;
};

struct Access {
  bool operator==(const Access&) const = default;

  Users view_all;
  Users kernel_events;
};

struct Config {
  static Config defaults();
  // The error has a line for each fault: the file, its line, and what would be right.
  static Result<Config> read(const std::string& path);

  std::string log_level = "info";
  Counting::Options fixed;  // until a restart
  CountingOptions counting;
  Access access;
  Limits limits;
  std::optional<RemoteConfig> remote;
  std::optional<MetricsConfig> metrics;
};

// The words that the file and the command line share.
inline const std::vector<std::string> kModeWords{"off", "sampled", "exact"};
inline const std::vector<std::string> kLogLevels{"debug", "info", "warn", "error"};
Mode mode_of(const std::string& word);

}  // namespace opstat::daemon
