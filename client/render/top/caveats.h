#pragma once

#include "client/render/top/listing.h"

namespace opstat::client::top {

// In a few words, how far a listing can be trusted. The page of notes has the reasons.
std::string caveats_of(const Listing& listing);

}  // namespace opstat::client::top
