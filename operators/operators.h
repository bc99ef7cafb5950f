/// The operators that queries are made of.
#pragma once

#include "aggregate/aggregate.h"
#include "cargo.h"
#include "choice/switch.h"
#include "circuit.h"
#include "join/join.h"
#include "map/map.h"
#include "operator.h"
#include "order/order.h"
#include "over/over.h"
#include "retime.h"
#include "saving.h"
#include "select/select.h"
#include "series/series.h"
#include "table/table.h"
#include "union.h"
#include "unnest.h"
