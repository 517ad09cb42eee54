// The PEM files of one side of a mutual TLS connection.
#pragma once

#include "os/error.h"

namespace opstat::os {

// Each returns the file's text, or says what is wrong with it; gRPC would only fail to connect.
Result<std::string> read_certificates(const std::string& path);
Result<std::string> read_key(const std::string& path, const std::string& its_certificate);

}  // namespace opstat::os
