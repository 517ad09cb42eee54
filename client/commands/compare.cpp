// `opstat compare`: runs two commands in turn, until their difference is known well enough.
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <filesystem>

#include "client/capture/progress.h"
#include "client/commands/comparer.h"
#include "client/commands/output.h"
#include "client/launch/quiet_run.h"
#include "client/model/known_events.h"
#include "collectors/callgrind/options.h"
#include "collectors/events/event.h"
#include "os/clock.h"
#include "os/text.h"

namespace opstat::client {
namespace {

constexpr uint32_t kFewestRounds = 6;
constexpr uint32_t kSimulatedRounds = 3;
constexpr uint32_t kMostRounds = 200;
constexpr uint64_t kPatienceNs = 120 * os::kSecond;
constexpr double kWantedNoise = 0.05;
constexpr std::array kSides{"old", "new"};

volatile sig_atomic_t interrupted = 0;

// The widest interval, as a share, of the rows that matter and whose change is not plain already.
double noise_of(const Comparison& comparison, size_t metric, bool only_whole) {
  const Change whole = comparison.sum_of_ops().changes[metric].value_or(Change{});
  double widest = 0;
  const auto consider = [&](const ComparedRow& row) {
    const Change change = row.changes[metric].value_or(Change{});
    const double error = change.error.value_or(0);
    if (100 * change.before * comparison.weight_of(row, metric) > whole.before &&
        2 * error > std::abs(change.difference()))
      widest = std::max(widest, change.share(error));
  };
  if (!only_whole) std::for_each(comparison.rows.begin(), comparison.rows.end(), consider);
  consider(only_whole ? comparison.whole : comparison.sum_of_ops());
  return widest;
}

// Without -e, the events that the options name are counted too.
void add_asked_events(const DiffOptions& options, const Comparer& comparer,
                      CountingOptions& counting, const std::string& defaults) {
  std::vector<std::string> asked{options.metric};
  for (const Rule& rule : comparer.rules()) asked.push_back(rule.metric);
  const std::vector<std::string_view> listed = os::split(defaults, ',');
  const std::vector<std::string> counted(listed.begin(), listed.end());
  std::string all = defaults;
  for (const std::string& name : asked) {
    if (const Metric* metric = find_metric(name)) {
      all += fmt::format(",{}", metric->events);
    } else if (!name.empty() && !find_event_name(counted, name) && collectors::parse_events(name)) {
      all += "," + name;
    }
  }
  counting.events = all;
}

Result<> make_folders(const std::string& folder) {
  std::error_code error;
  for (const char* side : kSides) {
    const std::filesystem::path path = std::filesystem::path(folder) / side;
    std::filesystem::create_directories(path, error);
    if (error) return fail_errno("cannot make " + path.string(), error.value());
    if (!std::filesystem::is_empty(path, error))
      return fail("{} has files already, which `opstat diff` would mix with the new ones",
                  path.string());
  }
  return {};
}

class Rounds {
 public:
  Rounds(const DiffOptions& options, RunOptions run, Comparer& comparer)
      : options_(options), run_(std::move(run)), folder_(run_.output), comparer_(comparer) {}

  Result<> run_all() {
    Result<> ran;
    while (ran && !is_enough()) ran = run_round();
    progress_.clear();
    if (interrupted) drop_unfinished_round();
    return ran;
  }

  uint32_t done() const { return done_; }

 private:
  bool is_enough() const {
    if (options_.runs) return done_ == options_.runs;
    if (done_ < (run_.simulate ? kSimulatedRounds : kFewestRounds)) return false;
    return settled_ || done_ == kMostRounds || os::now_ns() - start_ns_ > kPatienceNs;
  }

  // Old, new, new, old, so that neither is always the later.
  Result<> run_round() {
    for (const uint32_t turn : {0U, 1U}) {
      const size_t side = (done_ + turn) % 2;
      progress_.show_now(
          fmt::format("Round {}{}, the {} command{}. Ctrl-C stops early.", done_ + 1,
                      options_.runs ? fmt::format(" of {}", options_.runs) : "", kSides[side],
                      done_ > 2 ? fmt::format("; noise up to ±{:.0f}%", 100 * noise_) : ""));
      run_.command = {"sh", "-c", side ? options_.new_side : options_.old_side};
      run_.output = capture_of(side);
      const auto added =
          count_quietly(run_, comparer_.query().for_all_rows())
              .and_then([&](const v1::Report& report) { return comparer_.add(side, report); });
      if (interrupted) return fail("interrupted");
      if (!added) return fail("the {} command failed: {}", kSides[side], added.error().message);
    }
    ++done_;
    return comparer_.compare().map([&](const Comparison& so_far) { weigh_noise(so_far); });
  }

  void weigh_noise(const Comparison& so_far) {
    noise_ = 0;
    settled_ = true;
    const auto want = [&](size_t metric, bool only_whole, double wanted) {
      const double noise = noise_of(so_far, metric, only_whole);
      noise_ = std::max(noise_, noise);
      settled_ = settled_ && noise <= std::min(wanted, kWantedNoise);
    };
    if (comparer_.rules().empty() || !options_.metric.empty()) want(so_far.lead, false, 1);
    for (const Rule& rule : comparer_.rules()) {
      want(so_far.find_metric(rule.metric).value(), rule.only_whole,
           rule.is_share && rule.limit > 0 ? rule.limit : 1);
    }
  }

  std::string capture_of(size_t side) const {
    if (folder_.empty()) return "";
    return fmt::format("{}/{}/{:03}.opstat", folder_, kSides[side], done_ + 1);
  }

  void drop_unfinished_round() {
    comparer_.keep_rounds(done_);
    for (const size_t side : {0U, 1U}) unlink(capture_of(side).c_str());
  }

  const DiffOptions& options_;
  RunOptions run_;
  std::string folder_;
  Comparer& comparer_;
  Progress progress_;
  uint64_t start_ns_ = os::now_ns();
  double noise_ = 0;
  bool settled_ = false;
  uint32_t done_ = 0;
};

}  // namespace

int compare_command(const DiffOptions& options, RunOptions run, const Query& query) {
  auto comparer = Comparer::prepare(options, query);
  if (!comparer) return cannot_compare(comparer.error());
  if (run.counting.events.empty()) {
    add_asked_events(
        options, *comparer, run.counting,
        std::string(run.simulate ? collectors::kSimulatedEvents : collectors::kDefaultEvents));
  }
  const auto ready = prepare_options(run, {}).and_then(
      [&] { return run.output.empty() ? Result<>() : make_folders(run.output); });
  if (!ready) return cannot_compare(ready.error());

  if (std::signal(SIGINT, [](int) { interrupted = 1; }) == SIG_IGN)
    static_cast<void>(std::signal(SIGINT, SIG_IGN));
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  Rounds rounds(options, std::move(run), *comparer);
  const Result<> ran = rounds.run_all();
  if (ran) return comparer->print();
  if (!interrupted) return cannot_compare(ran.error());
  if (rounds.done() > 0) comparer->print();
  return complain({fmt::format("interrupted; whole rounds: {}", rounds.done())}, 128 + SIGINT);
}

}  // namespace opstat::client
