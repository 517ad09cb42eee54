/* A library with markers, for host.c. */
#include <opstat/opstat.h>

opstat_op plugin_define(void) { return opstat_define("in-plugin", ""); }
void plugin_begin(opstat_op op) { opstat_begin(op); }
void plugin_end(opstat_op op) { opstat_end(op); }
