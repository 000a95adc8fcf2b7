#pragma once

#include <string>

#include "report/dashboard/dashboard.h"

namespace rollmark::report {

/// One page that needs no other file. Its parts are in report/page/.
std::string to_html(const Dashboard& dashboard);

/// The CSS class of a cell.
std::string_view class_of(Cell::Style style);

/// A panel for each environment, with a card for each featured workload.
std::string headline_html(const Dashboard& dashboard);

/// Every result and every row of these sections' tables, as JSON that is safe inside a script
/// element. page/data.js reads it.
std::string page_data(const Results& results, std::span<const Section* const> sections);

}  // namespace rollmark::report
