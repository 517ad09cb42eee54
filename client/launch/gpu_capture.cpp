#include "client/launch/gpu_capture.h"

#include <fcntl.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "adapters/renderdoc/exchange.h"
#include "client/launch/renderdoc_layer.h"
#include "os/procfs.h"
#include "os/text.h"
#include "profile/report/caveat.h"

namespace opstat::client {
namespace {

Result<> check_for_renderdoc() {
  std::error_code ignored;
  const auto prefix = std::filesystem::path(os::program_folder()).parent_path();
  if (!std::filesystem::exists(prefix / "lib/opstat/libopstat-renderdoc.so", ignored)) {
    return fail(
        "--gpu-capture needs the RenderDoc bridge, and this opstat was built without it; install "
        "the package librenderdoc-dev, and build with -DOPSTAT_RENDERDOC=ON");
  }
  if (!has_renderdoc_layer(Environment())) {
    return fail(
        "--gpu-capture needs RenderDoc, and its Vulkan layer is not installed; install the package "
        "librenderdoc, or run `renderdoccmd vulkanlayer --register --user` for a copy of your own");
  }
  return {};
}

// For a run in which no process began to capture.
std::string why_never_started(const renderdoc::Exchange& exchange) {
  using renderdoc::Obstacle;
  // RenderDoc's interface cannot tell beforehand whether there is a device.
  if (exchange.starting != 0) {
    return "the program ended while RenderDoc was starting to capture. RenderDoc crashes on a "
           "Vulkan instance that has no device: create the device before the chosen inference, and "
           "destroy any instance that has none";
  }
  const Obstacle obstacle = exchange.obstacle;
  if (obstacle == Obstacle::kNoVulkan) {
    return "the program had no Vulkan instance under RenderDoc when the chosen inference began; "
           "create it earlier, or choose a later inference with --warmup. If it had one, "
           "VK_LOADER_DEBUG=layer shows why RenderDoc's layer was not loaded";
  }
  if (obstacle == Obstacle::kOldRenderDoc) return "it needs RenderDoc 1.4 or later";
  if (obstacle == Obstacle::kBusy)
    return "RenderDoc was taking another capture when the chosen inference began";
  const uint32_t begun = exchange.most_inferences;
  if (begun == 0) {
    return "the program marked no inference; put opstat_iteration_begin() and "
           "opstat_iteration_end() around each inference, and link it dynamically";
  }
  return fmt::format("{} never came, since the program began only {}; --warmup {} chooses its last",
                     exchange.warmup == renderdoc::kFirstSteady
                         ? "the first steady inference"
                         : fmt::format("inference {}", exchange.warmup + 1),
                     begun, begun - 1);
}

}  // namespace

Result<std::unique_ptr<GpuCapture>> GpuCapture::open(const std::string& path,
                                                     std::optional<uint32_t> warmup) {
  if (const auto found = check_for_renderdoc(); !found) return fail(found.error());
  auto file = os::OutputFile::open(path);
  if (!file) return fail(file.error());
  if (isatty(file->fd()))
    return fail("a GPU capture is binary, and not for a terminal; --gpu-capture takes a file");
  auto folder = os::TempFolder::make();
  if (!folder) return fail(folder.error());
  auto capture = std::make_unique<GpuCapture>(path, std::move(*file), std::move(*folder));
  if (const auto shared = capture->share(warmup); !shared) return fail(shared.error());
  return capture;
}

GpuCapture::GpuCapture(std::string path, os::OutputFile file, os::TempFolder folder)
    : path_(std::move(path)), file_(std::move(file)), folder_(std::move(folder)) {}

Result<> GpuCapture::share(std::optional<uint32_t> warmup) {
  const std::string path = fmt::format("{}/{}", folder_.path(), renderdoc::kExchangeFile);
  const os::Fd file(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  // Allocated, since on a full disk a store to a hole would be a SIGBUS.
  if (const int error = file ? posix_fallocate(file.get(), 0, sizeof(renderdoc::Exchange)) : errno)
    return fail_errno("cannot make a file in $TMPDIR", error);
  auto mapping = os::Mapping::create(file.get(), sizeof(renderdoc::Exchange), true);
  if (!mapping) return fail(mapping.error());
  exchange_ = std::move(*mapping);
  exchange_.header<renderdoc::Exchange>().warmup = warmup.value_or(renderdoc::kFirstSteady);
  return {};
}

Result<> GpuCapture::add_bridge(Environment& environment) const {
  environment.set(renderdoc::kFolderVariable, folder_.path());
  environment.set("ENABLE_VULKAN_RENDERDOC_CAPTURE", "1");
  return environment.preload("renderdoc");
}

Result<> GpuCapture::copy_into_place() {
  const std::string path = fmt::format("{}/{}", folder_.path(), renderdoc::kCaptureFile);
  const os::Fd source(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!source) return fail_errno("cannot read what RenderDoc wrote");
  for (const int number : {SIGPIPE, SIGXFSZ}) static_cast<void>(std::signal(number, SIG_IGN));
  std::string buffer(1 << 20, '\0');
  while (const ssize_t got = TEMP_FAILURE_RETRY(read(source.get(), buffer.data(), buffer.size()))) {
    if (got < 0) return fail_errno("cannot read what RenderDoc wrote");
    if (auto written = file_.write({buffer.data(), static_cast<size_t>(got)}); !written)
      return written;
  }
  return file_.commit();
}

Result<std::string> GpuCapture::finish() {
  using renderdoc::Progress;
  const auto& exchange = exchange_.header<renderdoc::Exchange>();
  const Progress progress = exchange.progress;
  const std::string what =
      fmt::format("inference {} of process {}", exchange.inference.load(), exchange.pid.load());
  if (progress == Progress::kWaiting) return fail(Error{why_never_started(exchange)});
  if (progress == Progress::kCapturing) return fail("{} had not ended when the command did", what);
  if (progress != Progress::kSaved) {
    return fail(
        "RenderDoc could not save {}; the Vulkan device must outlive the inference, and $TMPDIR "
        "must have room",
        what);
  }
  if (const auto copied = copy_into_place(); !copied) {
    // RenderDoc cannot open a part of a file. One that looks unwritten is removed.
    if (!os::is_same_file(file_.fd(), STDOUT_FILENO)) lseek(file_.fd(), 0, SEEK_SET);
    return fail(copied.error());
  }
  const uint32_t others = exchange.latecomers;
  return fmt::format(
      "RenderDoc's capture of {} is in {}.{}", what, os::printable(path_),
      others ? fmt::format(" A run takes one capture, so it leaves out {} more {} that came to it.",
                           others, others == 1 ? "process" : "processes")
             : "");
}

void GpuCapture::admit_own_work(v1::Report& report) {
  const bool said = std::ranges::any_of(report.processes(), [](const v1::Process& process) {
    return std::ranges::count(process.notes(), renderdoc::kNote) > 0;
  });
  if (!said && !report.processes().empty())
    add_caveat(*report.mutable_processes(0), profile::Caveat::Kind::kFromAdapter, renderdoc::kNote);
}

}  // namespace opstat::client
