/// Files and pipes: reading CSV, JSON, NMEA and raw lines into rows, and writing rows out.
#pragma once

#include "decoder.h"
#include "excerpt.h"
#include "reader.h"
#include "writer.h"
