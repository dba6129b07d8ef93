/* Names the moments at which scenarios freeze or kill a process, so that a race can be tested on purpose.
 *
 * Only the test build defines breakpoint_reached(). In the product the weak symbol is NULL, and no setting or variable
 * can make a breakpoint do anything. */
#pragma once

void breakpoint_reached(const char *name) __attribute__((weak));

/* Marks the moment called `name`. In a test build the call may block, or never return. */
static inline void breakpoint(const char *name)
{
    if (breakpoint_reached)
        breakpoint_reached(name);
}
