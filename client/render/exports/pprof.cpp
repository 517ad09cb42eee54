// pprof's gzipped Profile, with stacks of a process, its nested ops, and a symbol.
#include <google/protobuf/io/gzip_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/unknown_field_set.h>

#include <set>

#include "client/model/known_events.h"
#include "client/model/view.h"
#include "client/render/exports/exports.h"
#include "os/text.h"

namespace opstat::client {
namespace {

using Fields = google::protobuf::UnknownFieldSet;
using Stack = std::vector<uint64_t>;   // locations, the outermost first
using Values = std::vector<uint64_t>;  // calls, wall time, and then each event

// The numbers of the fields of profile.proto's Profile.
enum ProfileField : uint8_t {
  kSampleType = 1,
  kSample = 2,
  kLocation = 4,
  kFunction = 5,
  kString = 6,
  kTime = 9,
  kDuration = 10,
  kComment = 13,
  kDefaultType = 14
};

class PprofProfile {
 public:
  PprofProfile() { text(""); }

  void add_number(ProfileField field, uint64_t number) { fields_.AddVarint(field, number); }

  // The message's fields are numbered from 1, and 0 leaves one out.
  void add_message(ProfileField field, const std::vector<uint64_t>& numbers) {
    add(field, message_of(numbers));
  }

  uint64_t text(std::string_view any) {
    const auto [entry, added] = strings_.try_emplace(os::printable(any), strings_.size());
    if (added) fields_.AddLengthDelimited(kString, entry->first);
    return entry->second;
  }

  uint64_t location(const std::string& name, const std::string& file = "", uint64_t line = 0,
                    uint64_t address = 0) {
    const auto [function, is_new] = functions_.try_emplace({name, file}, functions_.size() + 1);
    if (is_new) add_message(kFunction, {function->second, text(name), 0, text(file)});
    const auto [entry, added] =
        locations_.try_emplace({function->second, line, address}, locations_.size() + 1);
    if (added) {
      Fields lines;
      lines.AddLengthDelimited(4, message_of({function->second, line}));
      add(kLocation, message_of({entry->second, 0, address}) + bytes_of(lines));
    }
    return entry->second;
  }

  // The pid is a label and no part of the stack, so that the stacks of two runs can be compared.
  void add_sample(const Stack& stack, const Values& values, uint32_t pid) {
    if (std::all_of(values.begin(), values.end(), std::logical_not())) return;
    Fields sample;
    for (auto place = stack.rbegin(); place != stack.rend(); ++place) sample.AddVarint(1, *place);
    for (const uint64_t value : values) sample.AddVarint(2, value);
    sample.AddLengthDelimited(3, message_of({text("pid"), 0, pid}));
    add(kSample, bytes_of(sample));
  }

  std::string gzipped() const {
    std::string bytes;
    google::protobuf::io::StringOutputStream plain(&bytes);
    google::protobuf::io::GzipOutputStream packed(&plain);
    google::protobuf::io::CodedOutputStream(&packed).WriteString(bytes_of(fields_));
    static_cast<void>(packed.Close());  // writing to a string cannot fail
    return bytes;
  }

 private:
  static std::string bytes_of(const Fields& fields) {
    std::string bytes;
    static_cast<void>(fields.SerializeToString(&bytes));  // it fails only past 2 GB
    return bytes;
  }
  static std::string message_of(const std::vector<uint64_t>& numbers) {
    Fields message;
    for (int field = 0; const uint64_t number : numbers) {
      if (++field, number) message.AddVarint(field, number);
    }
    return bytes_of(message);
  }
  void add(ProfileField field, const std::string& message) {
    fields_.AddLengthDelimited(field, message);
  }

  Fields fields_;
  std::map<std::string, uint64_t> strings_;
  std::map<std::pair<std::string, std::string>, uint64_t> functions_;
  std::map<std::tuple<uint64_t, uint64_t, uint64_t>, uint64_t> locations_;
};

class PprofWriter {
 public:
  explicit PprofWriter(const v1::Report& report) {
    profile_.add_message(kSampleType, {profile_.text("calls"), profile_.text("count")});
    profile_.add_message(kSampleType, {profile_.text("wall"), profile_.text("nanoseconds")});
    std::string first_shown = "wall";
    for (const v1::Process& process : report.processes()) {
      for (const v1::Event& event : process.events()) {
        if (!event.available() || !columns_.try_emplace(event.name(), columns_.size() + 2).second)
          continue;
        profile_.add_message(kSampleType,
                             {profile_.text(event.name()),
                              profile_.text(counts_time(event)                     ? "nanoseconds"
                                            : event.generic_name() == "dram-bytes" ? "bytes"
                                                                                   : "count")});
        if (first_shown == "wall" || counts_time(event)) first_shown = event.name();
      }
    }
    profile_.add_number(kDefaultType, profile_.text(first_shown));
    profile_.add_number(kTime, static_cast<uint64_t>(report.start_unix_ns()));
    profile_.add_number(kDuration, report.duration_ns());
  }

  void add(const v1::Process& process, const v1::Summary& summary) {
    std::map<Stack, Place> places;
    const uint64_t root = profile_.location(process.command());
    const auto place_at = [&](const Stack& stack) -> Place& {
      return places.try_emplace(stack, Place{zeros()}).first->second;
    };
    const auto beside_ops = [&](bool unattributed) {
      return Stack{root, profile_.location(unattributed ? "(unattributed)" : "(between ops)")};
    };
    for (const v1::Balance& balance : summary.balances()) {
      const size_t column = column_of(process, balance.event(), balance.method());
      place_at(beside_ops(false)).own[column] = balance.outside_ops();
      place_at(beside_ops(true)).own[column] = balance.unattributed();
    }
    for (const v1::Row& row : process.rows()) {
      const bool of_code = row.breakdown() == v1::BREAKDOWN_CODE;
      if (row.stage() != summary.stage() || !(of_code || row.breakdown() == v1::BREAKDOWN_PATH))
        continue;
      Stack stack{root};
      for (const uint32_t op : row.path())
        stack.push_back(profile_.location(op_at(process, op).name()));
      if (row.has_op()) stack.push_back(profile_.location(op_at(process, row.op()).name()));
      Place& place = place_at(row.has_op() ? stack : beside_ops(!row.label().empty()));
      Values& values =
          of_code
              ? place.in_code
                    .try_emplace(location_of(process.code(static_cast<int>(row.code()))), zeros())
                    .first->second
              : place.own;
      values[0] += row.calls();
      values[1] += row.time_ns().self();
      for (const v1::Count& count : row.counts()) {
        values[column_of(process, count.event(), of_code ? v1::METHOD_EXACT : count.method())] +=
            count.self();
        if (count.partial_calls()) comments_.insert("Some calls were not counted in full.");
      }
    }
    for (auto& [stack, place] : places) add_samples(stack, place, process.pid());
    for (const v1::Event& event : process.events()) {
      if (!event.available() && columns_.contains(event.name()))
        comments_.insert(
            fmt::format("Process {} has no count of {}.", process.pid(), event.name()));
    }
    if (process.lost_calls())
      comments_.insert(
          fmt::format("Process {} lost {} calls.", process.pid(), process.lost_calls()));
  }

  std::string finish() {
    for (const std::string& comment : comments_)
      profile_.add_number(kComment, profile_.text(comment));
    return profile_.gzipped();
  }

 private:
  struct Place {
    Values own;
    std::map<uint64_t, Values> in_code{};  // by location
  };

  Values zeros() const { return Values(columns_.size() + 2); }

  size_t column_of(const v1::Process& process, uint32_t event, v1::Method method) {
    const std::string& name = process.events(static_cast<int>(event)).name();
    if (method != v1::METHOD_EXACT)
      comments_.insert(
          fmt::format("Counts of {} are {}.", name, word_for(v1::Method_Name(method))));
    return columns_.at(name);
  }

  uint64_t location_of(const v1::Code& code) {
    const std::string file = code.file().substr(code.file().rfind('/') + 1);
    return profile_.location(code.symbol().empty() ? file : code.symbol(), code.source_file(),
                             code.line(), code.address());
  }

  // An op has just what the report gives it. Its symbols share that, and it keeps what is left.
  void add_samples(Stack stack, Place& place, uint32_t pid) {
    for (size_t column = 2; column < place.own.size(); ++column) {
      const uint64_t whole = place.own[column];
      __uint128_t sampled = 0;
      for (const auto& [location, values] : place.in_code) sampled += values[column];
      for (auto& [location, values] : place.in_code) {
        if (sampled > whole)
          values[column] = static_cast<uint64_t>(__uint128_t{values[column]} * whole / sampled);
        place.own[column] -= values[column];
      }
    }
    profile_.add_sample(stack, place.own, pid);
    stack.emplace_back();
    for (const auto& [location, values] : place.in_code) {
      comments_.insert("The symbols' shares of an op are from samples.");
      stack.back() = location;
      profile_.add_sample(stack, values, pid);
    }
  }

  PprofProfile profile_;
  std::map<std::string, size_t> columns_;
  std::set<std::string> comments_;
};

}  // namespace

Exported pprof_of(const v1::Report& report, const Query& query) {
  Exported out;
  PprofWriter writer(report);
  const v1::Stage stage = query.stage.value_or(v1::STAGE_ALL);
  for (const v1::Process& process : report.processes()) {
    const v1::Summary* summary = find_summary(process, stage);
    if (summary) writer.add(process, *summary);
    if (!summary && process.calls())
      out.notes.push_back(
          fmt::format("Process {} has no stage '{}'.", process.pid(), stage_name(stage)));
    out.notes.insert(out.notes.end(), process.notes().begin(), process.notes().end());
  }
  out.bytes = writer.finish();
  return out;
}

}  // namespace opstat::client
