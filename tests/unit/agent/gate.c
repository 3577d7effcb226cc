/* Who tears the agent down, and that none of the program's handlers can run meanwhile. */
#include "agent/signal/gate.h"

#include "agent/heap/slots.h"
#include "agent/signal/disposition.h"
#include "agent/signal/lane.h"
#include "agent/signal/timers.h"
#include "tests/unit/unit.h"

static volatile sig_atomic_t steps, steps_when_handled;

static void on_signal(int number)
{
	steps_when_handled = steps;
}

/* The steps of a teardown, which the rest of the agent would define. */
void timers_delete_all(void)
{
	steps = 1;
	raise(SIGUSR1);
}

void slots_restore_all(void)
{
	steps++;
}

void disposition_restore(void)
{
	steps++;
}

void lane_reset_all(void)
{
	steps++;
}

static void the_last_out_tears_down_before_any_handler_runs(void **state)
{
	signal(SIGUSR1, on_signal);
	gate_open();
	assert_true(gate_enter() && gate_enter());
	gate_close();
	assert_false(gate_enter());
	gate_leave();
	assert_int_equal(steps, 0);
	gate_leave();
	assert_int_equal(steps_when_handled, 4);
	assert_false(gate_is_closing());
}

static void leaving_a_gate_that_a_fork_has_emptied_changes_nothing(void **state)
{
	gate_open();
	assert_true(gate_enter());
	agent_live.gate = 0;
	gate_leave();
	assert_int_equal(agent_live.gate, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_last_out_tears_down_before_any_handler_runs),
		cmocka_unit_test(leaving_a_gate_that_a_fork_has_emptied_changes_nothing),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
