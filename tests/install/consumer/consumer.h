#ifndef CONSUMER_H
#define CONSUMER_H

/* Doubles the values on a device. Gives NULL, or else why it could not. */
const char *consumer_double(float values[3]);

#endif
