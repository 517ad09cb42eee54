// Remembers handles by a hash of what they were made from, so that a call formats no text.
#pragma once

#include <opstat/opstat.h>

#include <array>
#include <atomic>
#include <cstring>
#include <string_view>

namespace opstat::adapters {

class Hash {
 public:
  template <typename Number>
  Hash& number(Number value) {
    __extension__ const auto product =
        static_cast<unsigned __int128>(state_ ^ static_cast<uint64_t>(value)) * 0x9e3779b97f4a7c15;
    state_ = static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
    return *this;
  }

  Hash& text(std::string_view bytes) {
    number(bytes.size());
    uint64_t word = 0;
    for (; bytes.size() >= sizeof word; bytes.remove_prefix(sizeof word)) {
      std::memcpy(&word, bytes.data(), sizeof word);
      number(word);
    }
    for (const char byte : bytes) word = word << 8 | static_cast<uint8_t>(byte);
    return number(word);
  }

  uint64_t value() const { return state_; }

 private:
  uint64_t state_ = 0x243f6a8885a308d3;
};

// It takes no lock and has a fixed size: what it forgets, the catalog still has.
class Memo {
 public:
  template <typename Make>
  opstat_op find(const Hash& hash, Make&& make) {
    Set& set = sets_[hash.value() % sets_.size()];
    const uint64_t tag = hash.value() & ~kHandleMask;
    for (const std::atomic<uint64_t>& way : set) {
      // Acquire: pairs with the release below, which comes after the handle's entry is published.
      const uint64_t entry = way.load(std::memory_order_acquire);
      if ((entry & ~kHandleMask) == tag) return static_cast<opstat_op>(entry & kHandleMask);
    }
    const opstat_op made = make();
    for (size_t way = set.size(); --way > 0;)
      set[way].store(set[way - 1].load(std::memory_order_acquire), std::memory_order_release);
    if (made <= kHandleMask) set[0].store(tag | made, std::memory_order_release);
    return made;
  }

 private:
  // The catalog has room for fewer entries than this. The other 55 bits of a hash tell keys apart.
  static constexpr uint64_t kHandleMask = (1 << 21) - 1;
  using Set = std::array<std::atomic<uint64_t>, 4>;

  std::array<Set, 4096> sets_{};
};

}  // namespace opstat::adapters
