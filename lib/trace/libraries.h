/* The events that say which code lies where, so that addresses can be named later. */
#pragma once

/* Gives the state dump to each channel that wants it and has not had it from this process. */
void libraries_dump_if_due(void);
