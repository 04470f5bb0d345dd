/* What ordering.c offers. */

#ifndef ORDERING_H
#define ORDERING_H

#include "layer.h"

/* Those of lavapipe's functions that it stands in for. They are the same for all devices. */
extern struct device_pointers {
    DEVICE_POINTERS
} driver;

/* Start to stand in, if the simulator wants that for a device of which it has just been told. */
void follow_order(struct device *device);

/* Record a full barrier of the layer's own. */
void record_flush(VkCommandBuffer commands);

#endif
