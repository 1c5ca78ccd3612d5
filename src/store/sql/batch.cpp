#include "store/sql/batch.hpp"

#include "rules/claims_codec.hpp"
#include "store/sql/snapshot.hpp"

#include <fmt/format.h>

namespace caslock::store {
namespace {

template <class AppendText>
void append_scalar(std::string& out, const Scalar& value, const AppendText& append_text) {
    if (const auto* text = std::get_if<std::string_view>(&value)) return append_text(out, *text);
    const fmt::format_int digits{std::get<std::int64_t>(value)};
    out.append(digits.data(), digits.size());
}

template <class AppendText>
std::string join_scalars(Scalars values, const AppendText& append_text) {
    std::string out;
    for (const auto& value : values) {
        if (!out.empty()) out += ',';
        append_scalar(out, value, append_text);
    }
    return out;
}

void append_array_element(std::string& out, std::string_view text) {
    out += '"';
    for (auto special = text.find_first_of("\"\\"); special != text.npos;
         special = text.find_first_of("\"\\")) {
        out.append(text.substr(0, special)).append({'\\', text[special]});
        text.remove_prefix(special + 1);
    }
    out.append(text) += '"';
}

void append_hex_literal(std::string& out, std::string_view text) {
    out.append("X'").append(to_hex(text)) += '\'';
}

std::string to_json_rows(std::span<const Scalars> columns) {
    std::string json = "[";
    for (std::size_t row = 0; row < columns.front().size(); ++row) {
        if (row > 0) json += ',';
        for (char separator = '['; const auto column : columns) {
            json += std::exchange(separator, ',');
            append_scalar(json, column[row], rules::append_json);
        }
        json += ']';
    }
    return json + ']';
}

}  // namespace

std::vector<rules::Input> varying_inputs(Query query) {
    std::vector<rules::Input> inputs{{"name", true}};
    if (query.edit == nullptr) return inputs;
    for (std::size_t i = 0; const auto& input : query.edit->inputs) {
        if (!query.is_same_in_batch(i++)) inputs.push_back(input);
    }
    return inputs;
}

EncodedBatch::EncodedBatch(const Parameters& given, BatchForm form) {
    std::vector<Scalars> columns;
    for (const auto& [key, value] : given) {
        const auto* column = std::get_if<Scalars>(&value);
        if (column == nullptr) {
            parameters_.push_back({key, value});
        } else if (form == BatchForm::arrays) {
            const auto elements = join_scalars(*column, append_array_element);
            parameters_.push_back({key, texts_.emplace_back('{' + elements + '}')});
        } else if (form == BatchForm::lists) {
            const auto& list = texts_.emplace_back(join_scalars(*column, append_hex_literal));
            parameters_.push_back({key, Verbatim{list.empty() ? "NULL" : std::string_view{list}}});
        } else {
            columns.push_back(*column);
        }
    }
    if (!columns.empty())
        parameters_.push_back({"batch", texts_.emplace_back(to_json_rows(columns))});
}

}  // namespace caslock::store
