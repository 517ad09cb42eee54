#include "collectors/symbols/binaries.h"

#include "os/text.h"

namespace opstat::collectors {

std::shared_ptr<Binary> Binaries::find(uint32_t pid, uid_t owner, const MappedCode& code,
                                       std::string_view path) {
  if (open_.size() > tidy_at_) {
    std::erase_if(open_, [](const auto& entry) { return entry.second.expired(); });
    tidy_at_ = 2 * open_.size() + 64;
  }
  std::weak_ptr<Binary>& entry = open_[{owner, code.device, code.inode, std::string(path)}];
  std::shared_ptr<Binary> binary = entry.lock();
  if (binary && (code.inode == 0 || binary->is_unchanged())) return binary;

  os::FileRequest request{.kind = os::FileRequest::Kind::kBinary, .pid = pid, .inode = code.inode};
  path.copy(request.path.data(), request.path.size() - 1);
  entry = binary =
      std::make_shared<Binary>(os::valid_utf8(path), code.inode ? open_file(request) : os::Fd());
  return binary;
}

void Binaries::study(const std::shared_ptr<Binary>& binary) {
  if (!binary->is_first_use()) return;
  if (!student_.joinable())
    student_ = std::jthread([this](const std::stop_token& stop) { work(stop); });
  const std::lock_guard lock(mutex_);
  to_study_.push_back(binary);
  wanted_.notify_one();
}

void Binaries::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (wanted_.wait(lock, stop, [&] { return !to_study_.empty(); }) && !stop.stop_requested()) {
    const std::shared_ptr<Binary> binary = to_study_.front().lock();
    to_study_.pop_front();
    lock.unlock();
    if (binary) binary->find_spin_functions();
    lock.lock();
  }
}

}  // namespace opstat::collectors
