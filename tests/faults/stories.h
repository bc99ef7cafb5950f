/// What the faults are tried on. Together these use every operator, every format and every statement.
#pragma once

#include "trial.h"

extern const story stories[];
extern const size_t story_count;

/// Put the files that they read in the scratch folder.
void write_story_files(void);
