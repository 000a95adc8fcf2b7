rollmark_test(shapes rollmark_shapes)
