rollmark_test(sweep rollmark_bench)
target_compile_options(test_sweep PRIVATE -O0)
