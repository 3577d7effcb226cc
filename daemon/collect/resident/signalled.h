/*
 * Samples the page faults of a process that runs Python, Java or JavaScript, with their script frames.
 *
 * A copy of the stack does not hold those frames, so the agent must walk at the moment of the fault. Each armed thread
 * gets a perf event that signals it after a fault in user mode, which can interrupt no system call. The signal does not
 * bring the address, so the event also writes that to a small ring, with the registers. A sample is used only if the
 * agent found exactly those registers: a signal that came late cannot lend a fault the wrong stack.
 */
#pragma once

#include <linux/perf_event.h>

#include "daemon/collect/resident/faults.h"

/* For the injector, which opens the main thread's, since only it can make that one end at an exec. */
struct perf_event_attr signalled_faults_event(void);

struct signalled_faults;
struct signalled_faults *signalled_faults_new(const struct collector_env *env);
void signalled_faults_free(struct signalled_faults *faults);

/* Gives an event to each armed thread that has none, if the process has a script runtime. */
void signalled_faults_poll(struct signalled_faults *faults);
/* Ends the signals to one thread, or to all of them for good. */
void signalled_faults_stop_thread(struct signalled_faults *faults, pid_t tid);
void signalled_faults_stop(struct signalled_faults *faults);
bool signalled_faults_cover(const struct signalled_faults *faults, pid_t tid);

/* Finds the fault that a sample of the kind WIRE_FAULT was taken at. Each is found once. */
bool signalled_faults_match(struct signalled_faults *faults, const struct wire_sample *sample,
			    struct sampled_fault *ret);
