rollmark_module(_C rollmark rollmark_shapes)
