#include "daemon/serve/control_thread.h"

#include <sys/signalfd.h>
#include <systemd/sd-daemon.h>

#include <csignal>

#include "daemon/loop/log.h"
#include "daemon/metrics/endpoint.h"
#include "daemon/serve/local_api.h"
#include "daemon/serve/remote_api.h"

namespace opstat::daemon {
namespace {

class ControlThread {
 public:
  ControlThread(const ControlOptions& options, os::Fd api, Counting& counting)
      : options_(options),
        counting_(counting),
        config_(options.config),
        local_(std::move(api), loop_, counting) {}

  Result<> run(const os::Fd& signals) {
    apply_settings(config_);
    retry_ports();
    using Trigger = EventLoop::Trigger;
    const std::array watches{
        loop_.watch(counting_.broker.fd(), Trigger::kWhileClosed,
                    [&] { outcome_ = outcome_.value_or(fail("opstat-broker has ended")); }),
        loop_.watch(signals.get(), Trigger::kWhileReadable, [&] { take_signal(signals); }),
        loop_.watch(options_.parent_fd, Trigger::kWhileReadable, [&] { outcome_ = Result<>(); })};

    log::info(fmt::format("listening in {}", options_.dir));
    if (options_.parent_fd >= 0) static_cast<void>(os::send_message(options_.parent_fd, '\n'));
    notify("READY=1");
    uint64_t watchdog_us = 0;
    const bool watched = options_.parent_fd < 0 && sd_watchdog_enabled(0, &watchdog_us) > 0;
    const int patience_ms = watched ? static_cast<int>(watchdog_us / 4000) : -1;
    for (uint64_t due = 0; !outcome_; loop_.run_once(closed_port_ ? 1000 : patience_ms)) {
      if (closed_port_ && os::now_ns() >= retry_ns_) retry_ports();
      if (!watched || os::now_ns() < due) continue;
      counting_.loop.call([] {});  // so that it vouches for both threads
      notify("WATCHDOG=1");
      due = os::now_ns() + watchdog_us * 200;
    }
    notify("STOPPING=1");
    return *outcome_;
  }

 private:
  // A private daemon may be inside somebody else's service.
  void notify(const std::string& state) const {
    if (options_.parent_fd < 0) sd_notify(0, state.c_str());
  }

  void take_signal(const os::Fd& signals) {
    signalfd_siginfo signal{};
    if (read(signals.get(), &signal, sizeof signal) != sizeof signal) return;
    if (signal.ssi_signo == SIGHUP && options_.reload) return reload();
    outcome_ = Result<>();
  }

  void reload() {
    const auto next = options_.reload();
    const Result<> applied =
        next.and_then([&](const Config& config) { return open_ports(config); });
    reloaded_ = applied.has_value();
    if (!applied) {
      log::error(applied.error().message);
      retry_ports();
      log::error("the reload failed, and the old configuration holds");
      return notify("STATUS=The last reload failed, and the old configuration holds");
    }
    if (next->fixed != options_.config.fixed)
      log::warn(
          "counting.clock, counting.flight_recorder_mb, counting.inherit_cpus and "
          "kubernetes.container_logs change only with a restart");
    config_ = *next;
    closed_port_.reset();
    apply_settings(config_);
    log::info("reloaded the configuration");
    notify("STATUS=");
  }

  // An address may not be up yet at boot. That is no reason to leave the local users without a
  // daemon.
  void retry_ports() {
    const Result<> opened = open_ports(config_);
    const auto trouble = opened ? std::nullopt : std::optional(opened.error().message);
    retry_ns_ = os::now_ns() + os::kSecond;
    if (std::exchange(closed_port_, trouble) == trouble) return;
    if (trouble) log::error(*trouble + "; it is tried again each second");
    notify("STATUS=" + trouble.value_or(""));
  }

  Result<> open_ports(const Config& config) {
    const Result<> remote = open_remote(config);
    const Result<> metrics = open_metrics(config);
    return remote ? metrics : remote;
  }

  // An old listener closes first, since the new one may have its port.
  Result<> open_remote(const Config& config) {
    if (config.remote == remote_config_) return {};
    remote_.reset();
    remote_config_.reset();
    auto opened = config.remote ? RemoteApi::open(*config.remote, loop_, counting_) : nullptr;
    if (!opened) return fail("remote.listen: {}", opened.error().message);
    remote_ = std::move(*opened);
    remote_config_ = config.remote;
    return {};
  }

  Result<> open_metrics(const Config& config) {
    const std::string address = config.metrics ? config.metrics->listen : "";
    if (address == metrics_address_) return {};
    metrics_.reset();
    metrics_address_.clear();
    auto opened = config.metrics ? MetricsEndpoint::open(address, counting_, reloaded_) : nullptr;
    if (!opened) return fail("metrics.listen: {}", opened.error().message);
    metrics_ = std::move(*opened);
    metrics_address_ = address;
    return {};
  }

  void apply_settings(const Config& config) {
    log::set_level(config.log_level);
    local_.set_access(config.access);
    counting_.accounts.set_limits(config.limits);
    counting_.loop.call([&] {
      counting_.registry.set_defaults(config.counting);
      counting_.series_feed.configure(config.metrics.value_or(MetricsConfig()).series,
                                      config.counting.events);
    });
  }

  const ControlOptions& options_;
  Counting& counting_;
  Config config_;
  std::optional<Result<>> outcome_;
  std::atomic<bool> reloaded_ = true;
  EventLoop loop_;
  LocalApi local_;
  std::optional<RemoteConfig> remote_config_;
  std::unique_ptr<RemoteApi> remote_;
  std::optional<std::string> closed_port_;  // why one cannot be opened
  uint64_t retry_ns_ = 0;
  std::string metrics_address_;
  std::unique_ptr<MetricsEndpoint> metrics_;
};

}  // namespace

os::Fd catch_signals() {
  for (const int number : {SIGPIPE, SIGXFSZ}) static_cast<void>(std::signal(number, SIG_IGN));
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&signals, number);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return os::Fd(signalfd(-1, &signals, SFD_CLOEXEC));
}

Result<> run_control_thread(const ControlOptions& options, os::Fd signals, os::Fd api,
                            Counting& counting) {
  set_up_grpc();
  return ControlThread(options, std::move(api), counting).run(signals);
}

}  // namespace opstat::daemon
