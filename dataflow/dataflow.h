/// Runs circuits: it admits rows, carries them and their watermarks along edges, and keeps them in order.
///
/// A *unit* is a source, a query or a sink. Connected units form a *strand*, which one thread runs at a time. Calls
/// that change the flow are the control thread's: they come from one thread at a time, and never from inside a strand.
#pragma once

#include "checkpoint.h"
#include "delivery.h"
#include "figures.h"
#include "flow.h"
#include "mirror.h"
#include "pump.h"
#include "source.h"
