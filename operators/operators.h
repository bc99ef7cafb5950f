/// The operators that queries are made of.
#pragma once

#include "circuit.h"
#include "join/join.h"
#include "operator.h"
#include "select.h"
