/// Range subscriptions: boxes, the index that finds those that hold a row, and their division among several nodes.
#pragma once

#include "box.h"
#include "index.h"
#include "map.h"
