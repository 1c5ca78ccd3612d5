#include "base/text.hpp"
#include "doctor/trials.hpp"
#include "liveness/folder.hpp"

#include <caslock/reclaim.hpp>

#include <pwd.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <map>

namespace caslock::trials {
namespace {

namespace fs = std::filesystem;

bool is_there(const fs::path& path) {
    std::error_code unreadable;
    return fs::exists(fs::symlink_status(path, unreadable));
}

// In the order in which logind reads them.
std::vector<fs::path> logind_files() {
    fs::path main;
    std::map<fs::path, fs::path> additions;
    for (const fs::path root : {"/usr/lib", "/usr/local/lib", "/run", "/etc"}) {
        if (is_there(root / "systemd/logind.conf")) main = root / "systemd/logind.conf";
        std::error_code missing;
        for (const auto& entry : fs::directory_iterator{root / "systemd/logind.conf.d", missing}) {
            if (entry.path().extension() == ".conf") additions[entry.path().filename()] = entry;
        }
    }
    std::vector files{main};
    for (const auto& [name, path] : additions) files.push_back(path);
    return files;
}

bool remove_ipc_is_on() {
    constexpr std::array<std::string_view, 6> off{"0", "no", "n", "false", "f", "off"};
    bool on = true;
    for (const auto& path : logind_files()) {
        std::ifstream file{path};
        for (std::string line; std::getline(file, line);) {
            const std::string_view text = line;
            const auto equals = text.find('=');
            if (equals == text.npos || detail::trim(text.substr(0, equals)) != "RemoveIPC")
                continue;
            const auto value = detail::ascii_lower(detail::trim(text.substr(equals + 1)));
            on = std::ranges::count(off, value) == 0;
        }
    }
    return on;
}

bool user_lingers() {
    passwd entry{};
    passwd* found = nullptr;
    std::array<char, 4096> text{};
    getpwuid_r(geteuid(), &entry, text.data(), text.size(), &found);
    return found != nullptr && is_there(fs::path{"/var/lib/systemd/linger"} / entry.pw_name);
}

bool is_emptied_at_logout() {
    constexpr uid_t last_system_user = 999;
    const bool has_logind = is_there("/run/systemd/seats");
    return has_logind && geteuid() > last_system_user && !user_lingers() && remove_ipc_is_on();
}

}  // namespace

std::optional<store::Hazard> examine_reclaiming() {
    const auto hazard = [](const std::string& message, const std::string& cure) {
        return store::Hazard{DoctorCheck::reclaim, message, cure};
    };
    const fs::path folder = liveness::folder_path();
    // Most hosts have RemoveIPC, which matters only to a user who reclaims, and so has the folder.
    if (!is_there(folder)) {
        if (access(folder.parent_path().c_str(), W_OK) == 0) return std::nullopt;
        return hazard(
            fmt::format("--reclaim cannot work, since this user cannot create {}", folder.string()),
            "mount a tmpfs with mode 1777 on " + folder.parent_path().string());
    }
    try {
        const LivenessFile trial;
    } catch (const Error& error) {
        return hazard(fmt::format("--reclaim cannot work: {}", error.what()),
                      "remove that folder, or correct its owner and mode");
    }
    if (!is_emptied_at_logout()) return std::nullopt;
    return hazard(fmt::format("systemd's RemoveIPC empties {} when this user logs out, and then "
                              "--reclaim may have to wait for a lease",
                              folder.string()),
                  "run `loginctl enable-linger` for this user, or use a system account");
}

}  // namespace caslock::trials
