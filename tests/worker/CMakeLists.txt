rollmark_test(worker rollmark_bench)
if(TARGET _bench)
  add_subdirectory(example)
endif()
