#include "client/render/top/session.h"

#include <chrono>

#include "client/model/ranking.h"
#include "client/render/top/controls.h"
#include "client/render/top/feed.h"
#include "client/render/top/layout.h"
#include "client/render/top/recorder.h"
#include "client/render/top/terminal.h"

namespace opstat::client::top {
namespace {

constexpr size_t kManyProcesses = 6;

class Session {
 public:
  Session(const Source& source, const v1::WatchRequest& request, const Query& query)
      : source_(source), request_(request), state_(query) {
    !request.pid() && source.count_processes() >= kManyProcesses
        ? list_many()
        : void(feed_.emplace(source, request));
  }

  void run(const Terminal& terminal, uint64_t count) {
    while (ending_.result && (count == 0 || state_.live.reports < count)) {
      terminal.draw(lay_out_screen(state_, Terminal::size()));
      const Terminal::Input input = Terminal::wait();
      ending_.signal = input.ending_signal;
      if (ending_.signal) return;
      for (const Key& key : input.keys) {
        const Request request = press(state_, key);
        if (request == Request::kQuit) return;
        if (request == Request::kRecord) toggle_recording();
        if (!state_.detail) code_feed_.reset();
      }
      follow_chosen();
      take_news();
      follow_code();
      if (recorder_ && recorder_->is_done()) finish_recording();
      if (count > 0 && has_ended_) return;
    }
  }

  Ending finish() {
    if (recorder_) finish_recording();
    return ending_;
  }

 private:
  void take_news() {
    constexpr std::chrono::seconds kGrace(3);
    const auto now = std::chrono::steady_clock::now();
    const std::chrono::nanoseconds interval(request_.interval_ns());
    if (auto news = feed_->take()) {
      last_news_ = now;
      ending_.result = *news ? add(std::move(**news)) : explain(news->error());
    } else if (!has_ended_ && !state_.trouble && now - last_news_ > interval + kGrace) {
      state_.trouble = "Waiting for the daemon, whose next report is late.";
    }
  }

  Result<> add(v1::Report report) {
    const std::vector<std::string> events = event_names(report);
    if (!events.empty() && !std::exchange(sort_is_checked_, true)) {
      if (const auto known = check_sort(state_.query, events); !known)
        return fail(Error{known.error().message, EINVAL});
    }
    for (v1::Process& process : *report.mutable_processes()) {
      if (chosen_ && process.id() == chosen_->id() && process.running()) process = *chosen_;
    }
    state_.add(std::move(report));
    state_.remark = source_.remark();
    return {};
  }

  // What fails from the start will not mend itself, unless it is only that no daemon runs yet.
  Result<> explain(const Error& error) {
    if (state_.live.reports == 0 && error.code != EPIPE) return fail(error);
    has_ended_ = error.code == ESRCH;
    if (!has_ended_) {
      state_.trouble = "Waiting for a daemon: " + error.message;
      return {};
    }
    state_.trouble.reset();
    for (Board::Entry& entry : state_.live.entries) entry.state = Board::Entry::State::kEnded;
    return {};
  }

  void list_many() {
    lists_many_ = true;
    v1::WatchRequest request = request_;
    request.mutable_rows()->add_breakdowns(v1::BREAKDOWN_PATH);  // which layers are made from
    request.mutable_rows()->add_breakdowns(state_.query.breakdown().source);
    request.mutable_rows()->set_without_distributions(true);
    feed_.emplace(source_, std::move(request));
  }

  void follow_chosen() {
    if (!lists_many_ && state_.live.entries.size() >= kManyProcesses) list_many();
    const Board::Entry* entry = lists_many_ ? state_.chosen() : nullptr;
    if (!entry || !entry->is_running()) return;
    if (std::exchange(chosen_pid_, entry->process->pid()) != entry->process->pid()) {
      v1::WatchRequest request = request_;
      request.set_pid(chosen_pid_);
      chosen_feed_.emplace(source_, std::move(request));
      chosen_.reset();
    }
    const auto news = chosen_feed_->take();
    if (news) chosen_.reset();
    if (news && *news && !(*news)->processes().empty()) chosen_ = (*news)->processes(0);
  }

  // Samples are taken ten times as often for this, so it is asked for only while it is shown.
  void follow_code() {
    if (!state_.detail || !state_.chosen()) return;
    if (!code_feed_) {
      v1::WatchRequest request = request_;
      request.set_pid(state_.chosen()->process->pid());
      request.set_code_detail(state_.code_by == kBySymbol ? v1::CODE_DETAIL_SYMBOLS
                                                          : v1::CODE_DETAIL_LINES);
      code_feed_.emplace(source_, std::move(request));
    }
    const auto news = code_feed_->take();
    if (!news || state_.paused) return;
    state_.detail->trouble = *news ? std::nullopt : std::optional(news->error().message);
    if (!*news) return;
    for (const v1::Process& process : (*news)->processes()) {
      if (process.id() == state_.process_id && !process.summaries().empty())
        state_.detail->code.add(process, state_.detail->op);
    }
  }

  void toggle_recording() {
    if (recorder_) return recorder_->stop();
    const Board::Entry* entry = state_.live.find(state_.process_id);
    if (entry && entry->is_running()) {
      state_.recording = recorder_.emplace(source_, entry->process->pid()).path();
    } else {
      state_.message = "Only a running process can be recorded.";
    }
  }

  void finish_recording() {
    const Result<std::string> outcome = recorder_->finish();
    state_.message = outcome ? *outcome : "The recording failed: " + outcome.error().message;
    ending_.recordings.push_back(state_.message);
    state_.recording.clear();
    recorder_.reset();
  }

  const Source& source_;
  const v1::WatchRequest& request_;
  State state_;
  Ending ending_;
  bool sort_is_checked_ = false;
  bool has_ended_ = false;  // the process of --pid
  std::chrono::steady_clock::time_point last_news_ = std::chrono::steady_clock::now();
  std::optional<Feed> feed_;
  // With many processes, only the chosen one has all of its rows, from a watch of its own.
  bool lists_many_ = false;
  std::optional<Feed> chosen_feed_;
  uint32_t chosen_pid_ = 0;
  std::optional<v1::Process> chosen_;
  std::optional<Feed> code_feed_;
  std::optional<Recorder> recorder_;
};

}  // namespace

Ending run_session(const Source& source, const v1::WatchRequest& request, const Query& query,
                   uint64_t count) {
  auto terminal = Terminal::open();
  if (!terminal) return {fail(terminal.error())};
  Session session(source, request, query);
  session.run(**terminal, count);
  terminal->reset();
  return session.finish();
}

}  // namespace opstat::client::top
