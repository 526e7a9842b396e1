/*
 * LTTng's state dump and its load and unload events. They record which ELF files are mapped where,
 * so that addresses can be symbolized later.
 */
#pragma once

/* Writes the state dump to each channel that enables it and has not had it from this process. */
void statedump_if_due(void);
