#pragma once

#include "rollmark/error.h"
#include "rollmark/linear.h"
#include "rollmark/linear_sample.h"
#include "rollmark/logp.h"
#include "rollmark/sample.h"
#include "rollmark/tensor.h"
