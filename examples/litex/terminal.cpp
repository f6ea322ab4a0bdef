// Clocks the board until it is interrupted, with its serial pins joined to a pseudo-terminal.
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fcntl.h>
#include <termios.h>
#include <unistd.h>

#include "Vboard.h"

constexpr int BIT = 25; // clocks: 1,000,000 baud at 25 MHz
constexpr int FRAME = 10 * BIT;
static volatile std::sig_atomic_t interrupted;

static int open_terminal(const char *link)
{
    termios raw = {};
    cfmakeraw(&raw);
    int ours = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK);
    if (ours < 0 || grantpt(ours) || unlockpt(ours))
        return -1;
    int theirs = open(ptsname(ours), O_RDWR | O_NOCTTY); // held, so that hosts may come and go
    unlink(link);
    return tcsetattr(theirs, TCSANOW, &raw) || symlink(ptsname(ours), link) ? -1 : ours;
}

int main()
{
    int terminal = open_terminal("serial");
    if (terminal < 0) {
        std::perror("cannot make a pseudo-terminal");
        return 1;
    }
    for (int signal : {SIGINT, SIGTERM})
        std::signal(signal, [](int) { interrupted = 1; });
    std::puts("The board is running. Ctrl-C stops it.");
    std::fflush(stdout);

    Vboard board;
    unsigned sending = ~0u;
    unsigned char byte, received = 0;
    for (int clock = 0, receiving = 0; !interrupted; clock = (clock + 1) % FRAME) {
        if (clock == 0)
            sending = read(terminal, &byte, 1) == 1 ? 0x200 | byte << 1 : ~0u;
        board.serial_rx = sending >> clock / BIT & 1;
        for (int level : {0, 1}) {
            board.clk25 = level;
            board.eval();
        }
        if (!receiving && !board.serial_tx)
            receiving = FRAME - BIT / 2;
        if (receiving && --receiving % BIT == 0) { // the middle of a bit
            if (receiving)
                received = received >> 1 | board.serial_tx << 7;
            else if (write(terminal, &received, 1) != 1)
                std::perror("a byte from the board was lost");
        }
    }
    unlink("serial");
}
