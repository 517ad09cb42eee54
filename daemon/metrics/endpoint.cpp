#include "daemon/metrics/endpoint.h"

#include <prometheus/exposer.h>
#include <prometheus/metric_family.h>

#include <cmath>

#include "daemon/loop/log.h"
#include "daemon/trust/users.h"
#include "os/procfs.h"
#include "os/text.h"

namespace opstat::daemon {
namespace {

using Labels = std::vector<prometheus::ClientMetric::Label>;
using MetricType = prometheus::MetricType;

double in_seconds(uint64_t ns) { return static_cast<double>(ns) / 1e9; }

class Families {
 public:
  void add(MetricType type, const char* name, const char* help, Labels labels, double value) {
    prometheus::ClientMetric& metric = add(type, name, help, std::move(labels));
    metric.counter.value = metric.gauge.value = value;
  }

  void add_histogram(const char* name, const char* help, Labels labels, const Series& series) {
    auto& histogram = add(MetricType::Histogram, name, help, std::move(labels)).histogram;
    histogram.sample_count = series.calls;
    histogram.sample_sum = in_seconds(series.wall_ns);
    for (size_t index = 0; index < kBucketsNs.size(); ++index)
      histogram.bucket.push_back(
          {std::min(series.calls_up_to[index], series.calls), in_seconds(kBucketsNs[index])});
    histogram.bucket.push_back({series.calls, INFINITY});
  }

  std::vector<prometheus::MetricFamily> take() {
    std::vector<prometheus::MetricFamily> all;
    for (auto& [name, family] : by_name_) all.push_back(std::move(family));
    return all;
  }

 private:
  prometheus::ClientMetric& add(MetricType type, const char* name, const char* help,
                                Labels labels) {
    auto& family =
        by_name_.try_emplace(name, prometheus::MetricFamily{name, help, type, {}}).first->second;
    family.metric.emplace_back().label = std::move(labels);
    return family.metric.back();
  }

  std::map<std::string, prometheus::MetricFamily> by_name_;
};

void add_quality(const Series::Event& event, const Series::Count& count, Labels labels,
                 Families& out) {
  labels.push_back({"event", event.name});
  if (count.variance > 0 && !event.is_cpu_time) {
    out.add(MetricType::Counter, "opstat_op_events_variance_total",
            "Variance of an op's sampled or scaled count.", labels, count.variance);
  }
  if (count.partial_calls > 0) {
    out.add(MetricType::Counter, "opstat_op_partial_calls_total",
            "Calls of an op in which a part of the event was not counted.", labels,
            static_cast<double>(count.partial_calls));
  }
}

struct Counter {
  const char* name;
  const char* help;
};

void add_counts(const Series& series, const Labels& labels, Counter cpu_time, Counter events,
                Families& out) {
  for (const auto& [event, count] : series.counts) {
    Labels all = labels;
    const std::string method = os::lower_case(v1::Method_Name(event.method));
    all.push_back({"method", method.substr(method.find('_') + 1)});
    add_quality(event, count, all, out);
    if (event.is_cpu_time) {
      out.add(MetricType::Counter, cpu_time.name, cpu_time.help, all, in_seconds(count.value));
      continue;
    }
    all.push_back({"event", event.name});
    out.add(MetricType::Counter, events.name, events.help, all, static_cast<double>(count.value));
  }
}

void add_series(const SeriesKey& key, const Series& series, Families& out) {
  using Kind = SeriesKey::Kind;
  Labels labels{{"user", user_name(key.user)},
                {"command", key.program.command},
                {"cgroup", key.program.cgroup}};
  if (const std::optional<Pod>& pod = key.program.pod) {
    labels.insert(
        labels.end(),
        {{"namespace", pod->name_space}, {"pod", pod->name}, {"container", pod->container}});
  }
  switch (key.kind) {
    case Kind::kInference:
      if (series.estimated_calls) {
        out.add(MetricType::Counter, "opstat_unmarked_inferences_total",
                "Steady inferences whose ops were not marked, to keep within a budget.", labels,
                static_cast<double>(series.estimated_calls));
      }
      return out.add_histogram("opstat_inference_duration_seconds",
                               "Wall time of steady inferences.", labels, series);
    case Kind::kPhase:
      labels.push_back({"phase", key.op});
      out.add_histogram("opstat_phase_duration_seconds",
                        "Wall time of steady inferences in a phase.", labels, series);
      out.add(MetricType::Counter, "opstat_phase_tokens_total",
              "Tokens of steady inferences in a phase, as far as they are known.", labels,
              static_cast<double>(series.tokens));
      return add_counts(
          series, labels,
          {"opstat_phase_cpu_seconds_total", "CPU time of steady inferences in a phase."},
          {"opstat_phase_events_total", "Counts of steady inferences in a phase."}, out);
    case Kind::kOp:
      labels.insert(labels.end(), {{"op", key.op}, {"type", key.type}});
      out.add_histogram("opstat_op_duration_seconds",
                        "Wall time of an op's calls, with the ops nested in them.", labels, series);
      if (series.estimated_calls) {
        out.add(MetricType::Counter, "opstat_op_estimated_calls_total",
                "Those of an op's calls that are estimates for unmarked inferences.", labels,
                static_cast<double>(series.estimated_calls));
      }
      return add_counts(
          series, labels,
          {"opstat_op_cpu_seconds_total", "CPU time of an op and its workers, without nested ops."},
          {"opstat_op_events_total", "Counts of an op and its workers, without nested ops."}, out);
    case Kind::kUnattributed:
      out.add(MetricType::Counter, "opstat_lost_calls_total",
              "Calls that ended but are in no op's figures.", labels,
              static_cast<double>(series.calls));
      [[fallthrough]];
    case Kind::kOutsideOps:
      labels.push_back({"where", key.kind == Kind::kOutsideOps ? "outside_ops" : "unattributed"});
      return add_counts(series, labels,
                        {"opstat_rest_cpu_seconds_total", "CPU time that went to no op."},
                        {"opstat_rest_events_total", "Counts that went to no op."}, out);
  }
}

void add_health(Accounts& accounts, bool reloaded, Families& out) {
  constexpr MetricType kGauge = MetricType::Gauge;
  out.add(kGauge, "opstat_build_info", "The daemon's version.", {{"version", OPSTAT_RELEASE}}, 1);
  out.add(kGauge, "opstat_config_last_reload_successful", "Whether the last reload worked.", {},
          reloaded);
  for (size_t index = 0; index < kLimits.size(); ++index) {
    const auto resource = static_cast<Resource>(index);
    const Labels labels{{"limit", std::string(kLimits[index].key)}};
    out.add(MetricType::Counter, "opstat_limit_refusals_total",
            "How often a user has reached a limit.", labels,
            static_cast<double>(accounts.refusals(resource)));
    if (resource == Resource::kTime) continue;
    out.add(
        kGauge, "opstat_limit_usage", "What all users have together, in the limit's unit.", labels,
        static_cast<double>(accounts.used(resource)) / static_cast<double>(kLimits[index].unit));
  }
  out.add(MetricType::Counter, "process_cpu_seconds_total", "The daemon's CPU time.", {},
          in_seconds(os::now_ns(CLOCK_PROCESS_CPUTIME_ID)));
  const std::string sizes = os::read_file("/proc/self/statm").value_or("0 0");
  out.add(kGauge, "process_resident_memory_bytes", "The daemon's memory, with the rings.", {},
          static_cast<double>(os::parse_number(os::split(sizes, ' ').at(1)).value_or(0) *
                              os::page_size()));
}

Series at_zero(const Series& series) {
  Series zero;
  for (const auto& [event, count] : series.counts) zero.counts[event];
  return zero;
}

class Scrape final : public prometheus::Collectable {
 public:
  Scrape(Counting& counting, const std::atomic<bool>& reloaded)
      : counting_(counting), reloaded_(reloaded) {}

  std::vector<prometheus::MetricFamily> Collect() const override {
    const std::lock_guard lock(mutex_);
    // Anybody who reaches the port may scrape, so that gets a tenth of a CPU at most.
    if (const uint64_t start = os::now_ns();
        start >= next_ns_ || generation_ != counting_.series_feed.generation()) {
      refresh();
      next_ns_ = start + 10 * (os::now_ns() - start);
    }
    Families out;
    // Prometheus takes a series' first value for its starting point. So one that is new since the
    // scrape before starts from 0, or rate() would miss all of a short job.
    for (const auto& [key, each] : series_)
      add_series(key, shown_ && !shown_->contains(key) ? at_zero(each) : each, out);
    shown_.emplace();
    for (const auto& [key, each] : series_) shown_->insert(shown_->end(), key);
    for (const auto& [event, available] : available_)
      out.add(MetricType::Gauge, "opstat_event_available", "Whether an event can be counted.",
              {{"event", event}}, available);
    add_health(counting_.accounts, reloaded_, out);
    return out.take();
  }

 private:
  void refresh() const {
    SeriesFeed& feed = counting_.series_feed;
    generation_ = feed.generation();
    std::vector<std::weak_ptr<Process>> shown;
    counting_.loop.call([&] {
      for (const auto& process : counting_.registry.processes()) {
        if (feed.shows(*process)) shown.push_back(process);
      }
    });
    for (const auto& each : shown) {
      counting_.loop.call([&] {
        // One that has been forgotten meanwhile has been added up then.
        const auto& known = counting_.registry.processes();
        const auto found = std::find(known.begin(), known.end(), each.lock());
        if (found == known.end()) return;
        const TimeSlice slice(counting_.scheduler, counting_.accounts.of(Accounts::kRemote));
        feed.update(**found);
      });
      counting_.background.call([] {});  // so that snapshots do not pile up
    }
    counting_.background.call([&] {
      SeriesTable& table = counting_.series;
      table.drop_stale();
      series_ = table.series();
      std::erase_if(series_, [](const auto& entry) {
        return entry.first.kind == SeriesKey::Kind::kInference && entry.second.calls == 0;
      });
      available_ = table.available();
    });
  }

  Counting& counting_;
  const std::atomic<bool>& reloaded_;
  mutable std::mutex mutex_;
  mutable uint64_t next_ns_ = 0;
  mutable uint64_t generation_ = 0;
  mutable std::map<SeriesKey, Series> series_;
  mutable std::optional<std::set<SeriesKey>> shown_;  // by the scrape before
  mutable std::map<std::string, bool> available_;
};

}  // namespace

Result<std::unique_ptr<MetricsEndpoint>> MetricsEndpoint::open(const std::string& address,
                                                               Counting& counting,
                                                               const std::atomic<bool>& reloaded) {
  // The library would not say why it cannot listen.
  if (const auto tried = os::listen_at_address(address); !tried) return fail(tried.error());
  auto endpoint = std::make_unique<MetricsEndpoint>();
  endpoint->scrape_ = std::make_shared<Scrape>(counting, reloaded);
  try {
    endpoint->exposer_ = std::make_shared<prometheus::Exposer>(std::vector<std::string>{
        "listening_ports", address, "num_threads", "4", "request_timeout_ms", "5000"});
  } catch (const std::exception& error) {
    return fail("cannot listen at {}: {}", address, error.what());
  }
  endpoint->exposer_->RegisterCollectable(endpoint->scrape_);
  log::info(
      fmt::format("serving /metrics on port {}", endpoint->exposer_->GetListeningPorts().at(0)));
  return endpoint;
}

}  // namespace opstat::daemon
