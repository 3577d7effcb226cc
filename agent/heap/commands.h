/* The injector's commands for the allocation hooks. Both run inside the gate. */
#pragma once

#include "agent/command.h"

void heap_command_hook(struct agent_command *command);
void heap_command_hold_entry(const struct agent_command *command);
