#include "store/sql/snapshot.hpp"

#include <charconv>
#include <utility>

namespace caslock::store {

Snapshot to_snapshot(std::span<Cell> cells) {
    rules::Record record;
    auto* cell = &cells[1];
    for (const auto& column : rules::columns) {
        if (column.text != nullptr) record.*column.text = std::move(cell->text);
        if (column.number != nullptr) record.*column.number = cell->number;
        ++cell;
    }
    const bool exists = !cells[0].text.empty();
    return to_snapshot(std::move(cells[0].text), exists ? &record : nullptr,
                       rules::from_micros(cell->number));
}

std::string to_hex(std::string_view bytes) {
    constexpr std::string_view digits = "0123456789abcdef";
    std::string hex(2 * bytes.size(), '0');
    for (std::size_t at = 0; const char each : bytes) {
        const auto byte = static_cast<unsigned char>(each);
        hex[at++] = digits[byte / 16];
        hex[at++] = digits[byte % 16];
    }
    return hex;
}

void decode_hex(std::span<Cell> cells) {
    for (auto& cell : cells) {
        const auto hex = std::exchange(cell.text, {});
        for (std::size_t at = 0; at + 2 <= hex.size(); at += 2) {
            unsigned char byte = 0;
            std::from_chars(&hex[at], &hex[at + 2], byte, 16);
            cell.text += static_cast<char>(byte);
        }
    }
}

}  // namespace caslock::store
