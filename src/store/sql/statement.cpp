#include "store/sql/statement.hpp"

#include "base/text.hpp"

#include <soci/into.h>
#include <soci/use.h>

#include <algorithm>
#include <sstream>

namespace caslock::store {
namespace {

constexpr std::string_view key_letters = "abcdefghijklmnopqrstuvwxyz";

const Parameter& find(const Parameters& parameters, std::string_view key) {
    const auto found = std::ranges::find(parameters, key, &Parameter::key);
    if (found == parameters.end()) throw std::logic_error{"no value for :" + std::string{key}};
    return *found;
}

}  // namespace

std::string replace_parameters(
    std::string_view text, const std::function<std::string(std::string_view key)>& replacement) {
    std::string result;
    for (auto colon = text.find(':'); colon != std::string_view::npos; colon = text.find(':')) {
        result += text.substr(0, colon);
        text.remove_prefix(colon + 1);
        const auto key = text.substr(0, text.find_first_not_of(key_letters));
        if (key.empty() || result.ends_with(':')) {
            result += ':';
        } else {
            result += replacement(key);
            text.remove_prefix(key.size());
        }
    }
    return result.append(text);
}

Statement::Statement(soci::session& session, const Sql& sql, const Parameters& sample, Reuse reuse)
    : cells_(sql.columns.size()), statement_{session} {
    // The backends differ on a placeholder that repeats, so each occurrence gets its own.
    const auto text = replace_parameters(sql.text, [&](std::string_view key) {
        const auto& value = find(sample, key).value;
        if (const auto* verbatim = std::get_if<Verbatim>(&value)) return std::string{verbatim->sql};
        auto& slot = slots_.emplace_back(Slot{std::string{key}});
        if (std::holds_alternative<std::int64_t>(value)) {
            statement_.exchange(soci::use(slot.number));
        } else {
            statement_.exchange(soci::use(slot.text));
        }
        return fmt::format(":p{}", slots_.size());
    });

    for (std::size_t i = 0; i < cells_.size(); ++i) {
        if (sql.columns[i] != 't') {
            statement_.exchange(soci::into(cells_[i].number, cells_[i].indicator));
        } else {
            statement_.exchange(soci::into(cells_[i].text, cells_[i].indicator));
        }
    }
    statement_.alloc();
    statement_.prepare(text, reuse == Reuse::prepared ? soci::details::st_repeatable_query
                                                      : soci::details::st_one_time_query);
    statement_.define_and_bind();
}

std::optional<std::size_t> Statement::run(const Parameters& parameters, const OnRow& on_row) {
    for (auto& slot : slots_) {
        const auto& value = find(parameters, slot.key).value;
        if (const auto* number = std::get_if<std::int64_t>(&value)) {
            slot.number = *number;
        } else {
            slot.text = std::get<std::string_view>(value);
        }
    }
    bool more = statement_.execute(true);
    if (!returns_rows()) {
        const auto written = statement_.get_affected_rows();
        return written < 0 ? std::nullopt : std::optional{static_cast<std::size_t>(written)};
    }

    // SQLite commits, or fails to, only when the last row has been passed.
    std::size_t count = 0;
    for (; more; more = statement_.fetch(), ++count) {
        for (auto& cell : cells_) {
            if (cell.indicator == soci::i_null) cell = {};
        }
        if (on_row) on_row(cells_);
    }
    return count;
}

std::string message_of(const std::exception& error) {
    const auto* driver = dynamic_cast<const soci::soci_error*>(&error);
    std::istringstream words{driver != nullptr ? driver->get_error_message() : error.what()};
    std::string line;
    for (std::string word; words >> word && word != "LINE" && word != "CONTEXT:";) {
        line += (line.empty() ? "" : " ") + word;
    }
    constexpr std::string_view noise = "Cannot execute query. Fatal error. ERROR: ";
    return printable(line.starts_with(noise) ? line.substr(noise.size()) : line);
}

bool mentions(const std::exception& error, std::initializer_list<std::string_view> phrases) {
    std::istringstream parts{message_of(error)};
    std::string own_words;
    for (std::string part; std::getline(parts, part, '"'); std::getline(parts, part, '"')) {
        own_words += part;
    }
    return std::ranges::any_of(
        phrases, [&](auto phrase) { return own_words.find(phrase) != own_words.npos; });
}

}  // namespace caslock::store
