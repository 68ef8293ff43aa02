/* Ctrl-C ends the program at once, until there is something to lose. */
#ifndef VESTA_CLI_INTERRUPT_H
#define VESTA_CLI_INTERRUPT_H

#include <stdbool.h>

enum {
    EXIT_INTERRUPTED = 130
};

/* Also turns the signals of a closed pipe and a file size limit into failed writes. */
void interrupt_install(void);

/* From now on Ctrl-C is only noted. */
void interrupt_defer(void);
bool interrupt_requested(void);

#endif
