/// The tours of `braid demo`. Each returns the exit status.
#pragma once

#include "../cli.h"

int braid_demo_disks(const braid_arguments *arguments);
int braid_demo_map(const braid_arguments *arguments);
int braid_demo_correlate(const braid_arguments *arguments);
int braid_demo_overlay(const braid_arguments *arguments);
