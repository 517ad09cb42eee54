#include "client/render/top/feed.h"

#include <utility>

#include "client/render/top/signals.h"

namespace opstat::client::top {

Feed::Feed(const Source& source, v1::WatchRequest request)
    : thread_([this, &source, request = std::move(request)](const std::stop_token& stop) {
        follow(source, request, stop);
      }) {}

std::optional<Result<v1::Report>> Feed::take() {
  const std::lock_guard lock(mutex_);
  taken_.notify_all();
  return std::exchange(news_, std::nullopt);
}

void Feed::follow(const Source& source, const v1::WatchRequest& request,
                  const std::stop_token& stop) {
  constexpr std::chrono::milliseconds kRetryAfter(300);
  while (!stop.stop_requested()) {
    bool ended = false;
    const auto consume = [&](v1::Report& report) {
      ended = request.pid() && !report.processes().empty() && !report.processes(0).running();
      return offer(std::move(report), stop);
    };
    const Result<> watched = source.watch(request, consume, stop);
    const Error why = ended     ? Error{"the process has ended", ESRCH}
                      : watched ? Error{"the daemon has stopped", EPIPE}
                                : watched.error();
    if (!offer(fail(why), stop) || why.code == ESRCH) return;
    std::unique_lock lock(mutex_);
    taken_.wait_for(lock, stop, kRetryAfter, [] { return false; });
  }
}

bool Feed::offer(Result<v1::Report> news, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (!taken_.wait(lock, stop, [&] { return !news_; })) return false;
  news_ = std::move(news);
  wake();
  return true;
}

}  // namespace opstat::client::top
