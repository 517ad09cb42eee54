#include "client/render/html/document.h"

#include <fmt/core.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include <array>

#include "html_assets.h"

namespace opstat::client {
namespace {

constexpr const char* kDocument = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'sha256-{}'; script-src 'sha256-{}'; img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>opstat</title>
<link rel="icon" href="data:,">
<style>{}</style>
</head>
<body>
<noscript>This page needs JavaScript. opstat's --format markdown does not.</noscript>
<script type="application/json" id="data">{}</script>
<script>{}</script>
</body>
</html>
)";

std::string sha256_in_base64(std::string_view text) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  std::array<unsigned char, 2 * digest.size()> encoded{};
  const int size = EVP_EncodeBlock(encoded.data(), digest.data(), digest.size());
  return {encoded.begin(), encoded.begin() + size};
}

// Without a "<", nothing in it can end its element or open a comment.
std::string inert_json(const nlohmann::json& data) {
  std::string text;
  for (const char c : data.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace)) {
    if (c == '<') {
      text += "\\u003c";
    } else {
      text += c;
    }
  }
  return text;
}

}  // namespace

std::string html_document(const nlohmann::json& data) {
  return fmt::format(kDocument, sha256_in_base64(kHtmlStyle), sha256_in_base64(kHtmlScript),
                     kHtmlStyle, inert_json(data), kHtmlScript);
}

}  // namespace opstat::client
