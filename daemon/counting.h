// All that runs on the counting thread. Other threads reach it through `loop.call`.
#pragma once

#include "daemon/counters/charged_opener.h"
#include "daemon/metrics/series_feed.h"
#include "daemon/processes/marker_server.h"
#include "daemon/viewers/recordings.h"

namespace opstat::daemon {

struct Counting {
  struct Options {
    bool kernel_clock = false;
    size_t flight_recorder_mb = 32;
    size_t inherit_cpus = 8;
    bool is_private = false;
    bool may_lock_memory = false;
    std::string container_logs{};

    bool operator==(const Options&) const = default;
  };

  Counting(const Options& options, CountingOptions defaults, os::Fd broker_socket, os::Fd markers);

  // Does what is ready or due, or waits for something to be.
  void run_once(int longest_wait_ms = -1);

  // Any thread may use these.
  broker::Client broker;
  Accounts accounts;
  FileOpener open_file;
  SeriesTable series;  // only for the background thread
  Background background;

  EventLoop loop;
  Scheduler scheduler;
  ChargedOpener opener;
  TickClock clock;
  FlightBudget flight_budget;
  collectors::Binaries binaries;
  SeriesFeed series_feed{series, background};
  Registry registry;
  ViewerIds viewer_ids;
  Watches watches{registry, viewer_ids};
  Runs runs{registry, viewer_ids};
  Recordings recordings{registry, watches, runs};
  MarkerServer marker_server;
  int timeout_ms = -1;
};

}  // namespace opstat::daemon
