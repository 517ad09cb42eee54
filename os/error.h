// The one way that opstat's functions report failure.
#pragma once

#include <fmt/core.h>
#include <tl/expected.hpp>

#include <cerrno>
#include <string>
#include <system_error>

namespace opstat {

struct Error {
  std::string message;
  int code = 0;  // an errno, where a caller may act on the cause
};

template <typename T = void>
using Result = tl::expected<T, Error>;

template <typename... Args>
tl::unexpected<Error> fail(fmt::format_string<Args...> format, Args&&... args) {
  return tl::unexpected(Error{fmt::format(format, std::forward<Args>(args)...)});
}

inline tl::unexpected<Error> fail(Error error) { return tl::unexpected(std::move(error)); }

// "<what>: <the text of code>"
inline tl::unexpected<Error> fail_errno(std::string_view what, int code = errno) {
  return fail(Error{fmt::format("{}: {}", what, std::generic_category().message(code)), code});
}

}  // namespace opstat
