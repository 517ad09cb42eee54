#include "client/capture/capture.h"

#include <csignal>

#include "client/capture/file.h"
#include "client/model/explain/limit.h"
#include "client/model/tail/slowest.h"
#include "client/model/tail/tails.h"
#include "client/roofs/kept.h"
#include "os/text.h"

namespace opstat::client {
namespace {

profile::Replay::CodeDetail detail_for(const Query& query) {
  using Detail = profile::Replay::CodeDetail;
  if (!query.is_of_code()) return query.needs_limits() ? Detail::kSymbols : Detail::kNone;
  return query.by == kBySymbol ? Detail::kSymbols : Detail::kLines;
}

v1::Report sums_of(profile::Replay& replay, const Query& query) {
  return replay.report(detail_for(query), profile::row_choice_of(rows_for(query)));
}

void add_kept_roofs(v1::Report& report) {
  if (auto kept = report.has_roofs() ? std::nullopt : roofs::kept_for(report.cpu()))
    *report.mutable_roofs() = std::move(*kept);
}

}  // namespace

Result<std::unique_ptr<Capture>> Capture::open(const std::string& path,
                                               std::vector<std::string> command_line,
                                               profile::Replay replay) {
  auto capture = std::make_unique<Capture>();
  capture->command_line_ = std::move(command_line);
  capture->replay_ = std::move(replay);
  if (path.empty()) return capture;
  auto file = os::OutputFile::open(path);
  if (!file) return fail(file.error());
  if (isatty(file->fd()))
    return fail("a capture is binary, and not for a terminal; -o takes a file");
  capture->file_.emplace(std::move(*file));
  return capture;
}

void Capture::write(std::string_view bytes) {
  if (!written_) return;
  if (file_->bytes() == 0) {
    // Only now, so that the command does not inherit it.
    for (const int number : {SIGPIPE, SIGXFSZ}) static_cast<void>(std::signal(number, SIG_IGN));
    written_ = file_->write(capture_header());
  }
  if (written_) written_ = file_->write(framed(bytes));
}

void Capture::complete(v1::Report& start) {
  start.mutable_command_line()->Add(command_line_.begin(), command_line_.end());
  if (!roofs_) roofs_ = roofs::kept_for(start.cpu());
  if (roofs_) *start.mutable_roofs() = *roofs_;
}

void Capture::add(const std::string& bytes) {
  v1::Record record;
  if (!record.ParseFromString(bytes)) replayed_ = fail("a record is not protobuf");
  if (record.has_end()) {
    end_ = record;
    return;
  }
  if (record.has_start()) complete(*record.mutable_start()->mutable_report());
  const bool decoded = generated_code_ && generated_code_->complete(record);
  if (file_) write(record.has_start() || decoded ? record.SerializeAsString() : bytes);
  if (replayed_) replayed_ = replay_.add(record);
}

Result<> Capture::finish(const std::string& failure) {
  generated_code_.reset();
  if (end_) {
    end_->mutable_end()->set_failure(failure);
    if (file_) write(end_->SerializeAsString());
    if (replayed_) replayed_ = replay_.add(*end_);
  }
  if (!file_) return {};
  if (written_ && replay_.is_whole()) return file_->commit();
  if (!written_) return fail("{}; the capture there is cut off", written_.error().message);
  if (file_->bytes() == 0) return fail("nothing was captured");
  return fail("the capture in {} is cut off", os::printable(file_->path()));
}

Result<v1::Report> Capture::report(const Query& query) {
  if (!replayed_) return fail("the daemon's records are wrong: {}", replayed_.error().message);
  return report_of(replay_, query);
}

profile::Replay replay_for(const Query& query) {
  profile::Replay replay;
  if (query.tail > 0) replay.add_listener(listening_for_tails(query));
  if (query.lists_inferences() || query.format == Format::kHtml)
    replay.add_listener(listening_for_inferences(query));
  return replay;
}

v1::Report report_of(profile::Replay& replay, const Query& query) {
  v1::Report report = sums_of(replay, query);
  add_single_inferences(replay, query, report);
  if (query.tail > 0) add_tails(replay, query, report);
  if (query.needs_limits()) add_limits_with_kept_roofs(query, report);
  return report;
}

void add_limits_with_kept_roofs(const Query& query, v1::Report& report) {
  add_kept_roofs(report);
  add_limits(query, report);
}

Result<> replay_file(const std::string& path, profile::Replay& replay, bool show_progress) {
  uint64_t records = 0;
  Progress progress;
  auto read = read_records(
      path,
      [&](const v1::Record& record) {
        ++records;
        return replay.add(record);
      },
      show_progress ? &progress : nullptr);
  progress.clear();
  if (read && !replay.is_whole()) {
    fmt::print(stderr, "opstat: warning: {} is cut off; using its whole records, which are {}\n",
               os::printable(path), records);
  }
  return read;
}

Result<v1::Report> report_of_file(const std::string& path, const Query& query,
                                  std::vector<v1::Roofs>& seen) {
  profile::Replay replay;
  if (const auto read = replay_file(path, replay); !read) return fail(read.error());
  v1::Report report = sums_of(replay, query);
  add_kept_roofs(report);
  if (report.has_roofs()) {
    const auto first = std::ranges::find_if(seen, [&](const v1::Roofs& roofs) {
      return roofs.host() == report.roofs().host() && roofs.cpu() == report.roofs().cpu();
    });
    *report.mutable_roofs() = first == seen.end() ? seen.emplace_back(report.roofs()) : *first;
  }
  add_limits(query, report);
  return report;
}

}  // namespace opstat::client
