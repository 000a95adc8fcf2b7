rollmark_test(report rollmark_report)
