// From the parameters of every driver to libpq's own.
#pragma once

#include "store/backends/postgresql/url_keywords.hpp"
#include "store/backends/url.hpp"

namespace caslock::store::postgresql {

struct Given {
    Keywords settings{};
    std::string schema{};
    UrlOptions options{};
};

/// Throws Error `invalid`.
void apply_parameters(Given& given, const std::vector<UrlParameter>& parameters, Spelling spelling);

}  // namespace caslock::store::postgresql
