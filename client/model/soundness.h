// A report from another machine is not taken on trust: the formats follow its indices unchecked.
#pragma once

namespace opstat::v1 {
class Report;
}

namespace opstat::client {

bool is_sound(const v1::Report& report);

}  // namespace opstat::client
