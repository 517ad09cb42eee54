// RenderDoc is never preloaded or opened from here: it would then wrap fork, exec and dlopen, and
// take itself out of the environment of the command's children.
#include "adapters/renderdoc/library.h"

#include <dlfcn.h>
#include <link.h>

#include <climits>
#include <cstdio>
#include <cstring>

namespace opstat::renderdoc {
namespace {

constexpr const char* kLibrary = "librenderdoc.so";

template <typename... Parts>
bool format_path(char (&path)[PATH_MAX], const char* format, Parts... parts) {
  const int length = std::snprintf(path, sizeof path, format, parts...);
  return length > 0 && length < PATH_MAX;
}

}  // namespace

// Unlike dlopen with RTLD_NOLOAD, this searches no folders and leaves dlerror alone.
bool is_loaded() {
  const auto is_it = [](dl_phdr_info* module, size_t, void*) -> int {
    const char* slash = std::strrchr(module->dlpi_name, '/');
    return slash && std::strncmp(slash + 1, kLibrary, std::strlen(kLibrary)) == 0;
  };
  return dl_iterate_phdr(is_it, nullptr) != 0;
}

Obstacle Frame::start() {
  // Never closed, so that the functions outlive the program's Vulkan instance.
  void* library = is_loaded() ? dlopen(kLibrary, RTLD_NOW | RTLD_NOLOAD) : nullptr;
  if (!library) return Obstacle::kNoVulkan;
  const auto get_api = reinterpret_cast<pRENDERDOC_GetAPI>(dlsym(library, "RENDERDOC_GetAPI"));
  if (!get_api || !get_api(eRENDERDOC_API_Version_1_4_0, reinterpret_cast<void**>(&api_)))
    return Obstacle::kOldRenderDoc;
  if (api_->IsFrameCapturing()) return Obstacle::kBusy;  // frames that overlap can crash it
  api_->StartFrameCapture(nullptr, nullptr);
  return api_->IsFrameCapturing() ? Obstacle::kNone : Obstacle::kNoVulkan;
}

bool Frame::save(const char* folder) {
  char wanted[PATH_MAX];
  char programs_own[PATH_MAX];
  if (!format_path(wanted, "%s/%s", folder, kCaptureFile)) {
    discard();
    return false;
  }
  const bool restore = format_path(programs_own, "%s", api_->GetCaptureFilePathTemplate());
  const uint32_t index = api_->GetNumCaptures();
  api_->SetCaptureFilePathTemplate(wanted);
  const bool ended = api_->EndFrameCapture(nullptr, nullptr);
  if (restore) api_->SetCaptureFilePathTemplate(programs_own);

  // RenderDoc adds to the name that it is given.
  char written[PATH_MAX];
  uint32_t bytes = 0;
  return ended && api_->GetCapture(index, nullptr, &bytes, nullptr) && bytes <= sizeof written &&
         api_->GetCapture(index, written, nullptr, nullptr) && std::rename(written, wanted) == 0;
}

void Frame::discard() { api_->DiscardFrameCapture(nullptr, nullptr); }

}  // namespace opstat::renderdoc
