#pragma once

#include "report/dashboard/dashboard.h"
