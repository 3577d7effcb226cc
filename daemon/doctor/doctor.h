/* Answers `profctl doctor`, in a running daemon or in one started for that alone. */
#pragma once

#include "daemon/control/request.h"

/* The request has a pidfd if it is about a process. */
request_handler answer_doctor;
/* Prints the same result on stdout. A pid of 0 is none. */
MUST_USE struct error *doctor_print(pid_t pid);
