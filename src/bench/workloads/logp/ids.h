#pragma once

#include "bench/worker/problem.h"
#include "bench/workload.h"

// The ids that the scoring workloads are asked about, and the supports that hold them.
namespace rollmark::bench {

Setting support_setting();
Setting id_distribution_setting();

/// The places in a row's support; 0 if it has none.
int64_t support_of(const Case& of);

struct Ids {
  /// [batch, seq_len], with one more dimension if a row has several.
  Input token_ids;
  /// [batch, seq_len, places]. A row's ids differ, and its token ids are among them.
  std::optional<Input> support;
  int64_t distinct = 0;  ///< How many different ids all the supports hold.
};

Ids make_ids(const Case& of, int64_t per_row);

/// The ids in a row of a support, without its empty places.
std::vector<int64_t> ids_in(const Reader& support, int64_t row);

}  // namespace rollmark::bench
