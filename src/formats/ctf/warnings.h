/* Warnings about a CTF trace: discarded events and packets, and steps of the wall clock. */
#pragma once

#include "formats/ctf/reader.h"
#include "formats/ctf/text.h"

/* These print on stderr, with times as the printer writes them. */
void ctf_report_loss(const struct ctf_printer *printer, const struct ctf_loss *loss);
/* Reports each step once, though a session's user and kernel traces both have it. */
void ctf_report_clock_steps(const struct ctf_printer *printer, const struct ctf_reader *reader);
/* For a running session: with the dates that the wall clock had before each. */
void ctf_report_session_steps(const struct ctf_clock_steps *steps);
