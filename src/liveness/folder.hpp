#pragma once

#include "base/descriptor.hpp"

#include <string>
#include <vector>

namespace caslock::liveness {

using detail::Descriptor;

/// "/dev/shm/caslock-" and the user's id. Only that user can have put anything there.
std::string folder_path();

enum class IfMissing { create, give_up };

/// Invalid, with errno set, if it cannot be opened or if another user may write to it.
Descriptor open_folder(IfMissing if_missing);

/// The paths, from `folder`, of what its subfolder holds. None if that cannot be read.
std::vector<std::string> entries(const Descriptor& folder, const std::string& subfolder);

/// Also removes its subfolder, if that is then empty.
void remove_entry(const Descriptor& folder, const std::string& path);

}  // namespace caslock::liveness
