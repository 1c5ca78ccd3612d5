#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

namespace caslock::engine {

/// Guesses whether a name has a row, so that its first statement is the right one: an INSERT or an
/// UPDATE. A wrong guess costs a read and one more write, and nothing else.
class NamePredictor {
public:
    /// A name that this client has not taken lately is guessed to be like the last such name.
    [[nodiscard]] bool is_new(std::string_view name) const {
        const auto hash = std::hash<std::string_view>{}(name);
        return last_was_new_ && recent_.at(hash % slots) != tag_of(hash);
    }

    void learn(std::string_view name, bool was_new) {
        const auto hash = std::hash<std::string_view>{}(name);
        if (std::exchange(recent_.at(hash % slots), tag_of(hash)) != tag_of(hash))
            last_was_new_ = was_new;
    }

private:
    static constexpr std::size_t slots = 2048;
    static std::uint16_t tag_of(std::size_t hash) {
        return static_cast<std::uint16_t>(hash / slots) | 1U;
    }

    std::array<std::uint16_t, slots> recent_{};
    bool last_was_new_ = false;
};

}  // namespace caslock::engine
