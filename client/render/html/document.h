// The file around a page's data: its styles, its script and its content security policy.
#pragma once

#include <nlohmann/json.hpp>

namespace opstat::client {

// All of the users' text is in `data`, which assets/main.js shows.
std::string html_document(const nlohmann::json& data);

}  // namespace opstat::client
