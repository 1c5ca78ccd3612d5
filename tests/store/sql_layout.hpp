#pragma once

#include <string>
#include <string_view>

namespace caslock::test {

/// Breaks one line of SQL into indented lines. It changes only white space outside of quotes.
std::string lay_out_sql(std::string_view sql);

}  // namespace caslock::test
