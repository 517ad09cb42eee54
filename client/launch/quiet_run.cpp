#include "client/launch/quiet_run.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>

#include "client/launch/child.h"
#include "os/output_file.h"
#include "os/procfs.h"
#include "os/spawn.h"
#include "os/text.h"

namespace opstat::client {
namespace {

Result<v1::Report> count(const RunOptions& options, const Query& query) {
  RunOutcome outcome = count_command(options, query);
  if (!outcome.status) return outcome.report;
  if (!*outcome.status) return fail(outcome.status->error());
  if (**outcome.status != 0) return fail("it ended with {}", failure_of(**outcome.status));
  if (outcome.report && !outcome.capture) return fail(outcome.capture.error());
  return outcome.report;
}

// What the command's children write once it has ended is not waited for.
std::string last_output(const os::Fd& pipe, pid_t counter) {
  constexpr size_t kKept = 1500;
  const auto pidfd = os::open_pidfd(static_cast<uint32_t>(counter));
  std::array<pollfd, 2> waits{{{pipe.get(), POLLIN, 0}, {pidfd ? pidfd->get() : -1, POLLIN, 0}}};
  std::string text;
  std::vector<char> buffer(size_t{64} << 10);
  for (bool more = true; more;) {
    TEMP_FAILURE_RETRY(poll(waits.data(), waits.size(), -1));
    const ssize_t got = waits[0].revents ? read(pipe.get(), buffer.data(), buffer.size()) : 0;
    text.append(buffer.data(), static_cast<size_t>(std::max<ssize_t>(got, 0)));
    if (text.size() > kKept)
      text.erase(0, std::min(text.find('\n', text.size() - kKept), text.size() - kKept / 2));
    more = got > 0 && !waits[1].revents;
  }
  return std::string(os::trim(text));
}

}  // namespace

Result<v1::Report> count_quietly(const RunOptions& options, const Query& query) {
  const os::Fd answer(memfd_create("report", MFD_CLOEXEC));
  std::array<int, 2> ends{};
  if (!answer || pipe2(ends.data(), O_CLOEXEC) != 0) return fail_errno("cannot start it");
  const os::Fd reading(ends[0]);
  os::Fd writing(ends[1]);
  const pid_t counter = fork();
  if (counter < 0) return fail_errno("cannot start it");
  if (counter == 0) {
    prctl(PR_SET_PDEATHSIG, SIGTERM);  // which it passes on to the command
    dup2(os::Fd(open("/dev/null", O_RDONLY | O_CLOEXEC)).get(), STDIN_FILENO);
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) dup2(writing.get(), stream);
    const Result<v1::Report> report = count(options, query);
    const auto written = os::write_fully(
        answer.get(), report ? report->SerializeAsString() : report.error().message);
    _exit(report && written ? 0 : 1);
  }
  writing.reset();
  const std::string output = last_output(reading, counter);
  const int status = os::wait_for(counter);
  const bool counted = status == 0;
  lseek(answer.get(), 0, SEEK_SET);
  if (v1::Report report; counted && report.ParseFromFileDescriptor(answer.get())) return report;
  const bool has_error = WIFEXITED(status) && WEXITSTATUS(status) == 1;
  return fail(
      "{}{}{}",
      has_error ? os::read_file(answer, SIZE_MAX).value_or("opstat failed") : "opstat was killed",
      output.empty() ? "" : ". Its output ends:\n", output);
}

}  // namespace opstat::client
