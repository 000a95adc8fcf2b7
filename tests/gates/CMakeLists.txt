rollmark_test(gates rollmark_report)
target_compile_definitions(test_gates PRIVATE ROLLMARK_PROGRAM="$<TARGET_FILE:rollmark_cli>")
add_dependencies(test_gates rollmark_cli)
