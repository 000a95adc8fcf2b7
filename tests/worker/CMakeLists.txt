rollmark_test(worker rollmark_bench)
