// What the doctor is told about an SQLite file.
#pragma once

#include "store/examination.hpp"

namespace caslock::store::sqlite {

/// `version` is as sqlite3_libversion_number() gives it.
bool has_wal_reset_bug(int version);

/// Its name, by the type that statfs gives; empty for a local one.
std::string_view network_file_system(std::uint32_t type);

/// `in_wal_mode` is of the file at `path`.
void add_hazards(Examination& found, const std::string& path, bool in_wal_mode);

}  // namespace caslock::store::sqlite
