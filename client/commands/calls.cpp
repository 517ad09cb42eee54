// `opstat calls`: a capture's calls, one a line.
#include "client/capture/capture.h"
#include "client/commands/commands.h"
#include "client/commands/output.h"
#include "client/render/data/call_lines.h"

namespace opstat::client {

int calls_command(const std::string& path, Format format) {
  constexpr size_t kChunkBytes = size_t{64} << 10;
  std::string text;
  Result<> written;
  CallLines lines(format == Format::kJson, [&](std::string_view line) {
    text += line;
    if (text.size() >= kChunkBytes && written) written = write_all(STDOUT_FILENO, text);
    if (text.size() >= kChunkBytes) text.clear();
  });
  profile::Replay replay([&](const profile::Replay::Track& track) {
    return lines.sink_for(track, replay.start_ns());
  });
  const Result<> read = replay_file(path, replay, false);
  if (read) lines.finish();
  if (written) written = write_all(STDOUT_FILENO, text);
  if (!read) return complain(read.error(), kFailed);
  return written ? 0 : complain(written.error(), kFailed);
}

}  // namespace opstat::client
