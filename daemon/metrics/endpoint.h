// Serves /metrics. It keeps prometheus-cpp's headers to one source file.
#pragma once

#include "daemon/counting.h"

namespace prometheus {
class Collectable;
class Exposer;
}  // namespace prometheus

namespace opstat::daemon {

class MetricsEndpoint {
 public:
  // `reloaded` is whether the last reload worked.
  static Result<std::unique_ptr<MetricsEndpoint>> open(const std::string& address,
                                                       Counting& counting,
                                                       const std::atomic<bool>& reloaded);

 private:
  std::shared_ptr<prometheus::Collectable> scrape_;
  std::shared_ptr<prometheus::Exposer> exposer_;
};

}  // namespace opstat::daemon
