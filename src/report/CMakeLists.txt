rollmark_part(report rollmark_support
  $<TARGET_NAME_IF_EXISTS:rollmark_records> $<TARGET_NAME_IF_EXISTS:rollmark_shapes>)
