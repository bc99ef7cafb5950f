/// Cores, the workers pinned to them, and the ways that work passes between threads. It knows tasks, not operators.
#pragma once

#include "crew.h"
#include "fork.h"
#include "queue.h"
#include "rcu.h"
#include "token.h"
#include "topology.h"
#include "wait.h"
#include "workers.h"
