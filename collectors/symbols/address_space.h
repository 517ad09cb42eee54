// Tells where in a process's code an address was at some time, and numbers those places.
#pragma once

#include "collectors/symbols/binaries.h"
#include "profile/shared_vector.h"

namespace opstat::collectors {

class AddressSpace final : public profile::CodeLocator {
 public:
  struct Spot {
    std::shared_ptr<Binary> binary;  // none for generated code, whose offset is its address
    uint64_t offset = 0;
    bool spins = false;
  };

  // All that is needed to name the places so far. Any thread may use it.
  struct Places {
    profile::SharedVector<Spot> spots;
    std::shared_ptr<const os::Fd>
        perf_map;  // where the program names its generated code, if it does
  };

  AddressSpace(Binaries& binaries, uint32_t pid, uid_t owner);

  // In any order. Its file is opened at once, while the process's root can still be reached.
  void add(uint64_t time, const MappedCode& code, std::string_view path);
  // For what no record has told of.
  void read_maps(uint64_t time);
  void inherit(const AddressSpace& parent, uint64_t fork_time);
  // No sample from before `time` will come.
  void advance(uint64_t time);
  // No sample at all will. It closes the files that had none.
  void finish();

  Place locate(uint64_t address, uint64_t time) override;

  Places places() { return {spots_, perf_map()}; }
  // Early, while a container's /tmp is still there, but ever more seldom.
  void look_for_perf_map(uint64_t now);

 private:
  struct Range {
    MappedCode code;
    std::shared_ptr<Binary> binary;
  };
  struct Hash {
    size_t operator()(const std::pair<const Binary*, uint64_t>& key) const noexcept {
      return std::hash<const Binary*>()(key.first) * 31 + key.second;
    }
  };

  std::shared_ptr<const os::Fd> perf_map();
  void overlay(const Range& range);
  const Range* range_at(uint64_t address) const;

  Binaries& binaries_;
  uint32_t pid_;
  uint32_t own_pid_;
  uid_t owner_;
  bool generates_code_ = false;
  uint64_t next_look_ns_ = 0;
  uint64_t look_again_ns_ = 1'000'000;
  std::shared_ptr<const os::Fd> perf_map_;
  std::multimap<uint64_t, Range> coming_;  // by time
  std::map<uint64_t, Range> ranges_;       // by end
  profile::SharedVector<Spot> spots_;
  std::unordered_map<std::pair<const Binary*, uint64_t>, profile::CodeId, Hash> ids_;
};

}  // namespace opstat::collectors
