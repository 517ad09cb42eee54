// Opens and closes the frames of calls and of help, and gives up those that the markers spoil.
#pragma once

#include "profile/attribute/ledger.h"
#include "profile/attribute/unseen_time.h"

namespace opstat::profile {

class Frames {
 public:
  Frames(const Context& context, const Losses& losses, Ledger& ledger)
      : context_(context), losses_(losses), ledger_(ledger) {}

  Frame& open(Thread& thread, Frame::Kind kind, uint64_t time);
  // One frame for so many calls whose begins were not seen.
  void open_nameless(Thread& thread, Frame::Kind kind, uint64_t repeats, uint64_t time);
  // The result holds until the next frame is opened on that thread.
  Frame& close(Thread& thread, size_t index, uint64_t time, bool scale = true);

  // A frame that is given up makes no call, and its counts are unattributed.
  void give_up(Thread& thread, size_t index, uint64_t time);
  // Of the innermost frame, which may stand for several calls.
  void give_up_one(Thread& thread, uint64_t time);
  // For the end of a frame that still has others open inside it.
  void give_up_above(Thread& thread, size_t index, uint64_t time);
  // The calls that are still to end are counted as incomplete when they do.
  void give_up_all(Thread& thread, uint64_t still_to_end);

 private:
  const Context& context_;
  const Losses& losses_;
  Ledger& ledger_;
  UnseenTime unseen_time_{context_};
};

}  // namespace opstat::profile
