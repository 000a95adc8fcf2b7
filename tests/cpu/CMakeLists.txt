rollmark_test(cpu rollmark rollmark_reference Threads::Threads)
