/* Shares the workers' slots fairly among the runs of one coordinator.
 *
 * A run with thousands of batches could fill every slot for hours, and keep a small run waiting all that time. No task
 * is ever killed to make room. Instead, each slot that comes free goes to the run with the best Rank (see
 * common/protocol/rank.h). The first of these that differs decides:
 *
 *   1. the higher `priority`;
 *   2. the fewer tasks in flight, so that equal runs come to have equal shares;
 *   3. the longer time since the run went to the back of the queue.
 *
 * Rule 3 decides who gets an odd slot, and lets runs take turns when there are fewer slots than runs. A run goes to the
 * back each time that its tasks have used a second of slot time. So a short run gets through several quick steps in one
 * turn, and does not wait for a slot before each.
 *
 * For example, there are three slots, and the runs A and B have the same priority and many batches:
 *
 *   time  tasks of A  of B
 *   0.0            3     0   A is alone, and takes every slot.
 *   1.0            3     0   B joins the queue. No slot is free.
 *   1.5            2     1   A task of A ends after 1.5 s, so A goes to the back. B has fewer tasks, and gets the slot.
 *   1.6            1     2   Another task of A ends. Each run has one in flight, and B has queued for longer.
 *   1.9            1     2   A task of B ends after 0.4 s. Its turn is not used up, so it gets the slot again.
 *   2.4            2     1   A task of B ends after 0.8 s. That makes 1.2 s, so B goes to the back. A gets the slot.
 *
 * A coordinator sees only its own runs, so fairness has two more places. A coordinator hears first of a slot that its
 * own task has freed, and would keep that slot for ever. So its heartbeats give the rank of its best run that is
 * waiting, and a worker turns a task away if another coordinator has a better claim to the slot. And
 * tidemark.batch_has_room() shares each connection's `concurrency` among all runs of the cluster, by much the same
 * rules. */
#pragma once

#include "coordinator/run/run.h"

/* Lets a run send one task, as run_advance() does. */
typedef RunProgress (*RunAdvancer)(void *context, Run *run);

/* Calls `advance` on the best of `runs`, again and again, until each has said that it must wait. Frees and removes the
 * runs that are over. Then tells the fleet the rank of the best run that still wants a slot. */
void slot_sharing_hand_out(GQueue *runs, Fleet *fleet, RunAdvancer advance, void *context);
