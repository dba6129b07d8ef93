/* The `kafka` connector, which reads and writes topics whose messages are JSON objects.
 *
 * A batch is a range of one partition's offsets. The checkpoint has the next offset to read in each partition, as
 * {"p0": 15, "p1": 70}, and is the only record of position: no consumer group is joined, and nothing is committed to a
 * broker. Since the checkpoint moves only when the rows have landed, each message lands exactly once.
 *
 * read.h plans and reads the batches, checkpoint.h and compaction.h see to it that nothing is missed, message.h makes
 * rows of messages, and write.h writes. Beneath them, topic.h, fetch.h and client.h talk to the brokers. */
#pragma once

#include "worker/interface/connector.h"

extern const Connector KAFKA_CONNECTOR;
