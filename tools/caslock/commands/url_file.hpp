// --db-file: a file that holds a URL, or an application's .env file.
#pragma once

#include "options/arguments.hpp"

namespace caslock::cli {

/// The line that has the URL, which the library takes as it is. Throws `invalid`, and then shows
/// no value from the file.
std::string read_url_file(const DatabaseArguments& database);

}  // namespace caslock::cli
