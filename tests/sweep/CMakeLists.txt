rollmark_test(sweep rollmark_bench)
