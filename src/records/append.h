#pragma once

#include "records/write.h"
#include "support/files.h"
