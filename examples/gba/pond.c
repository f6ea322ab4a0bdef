/* Rain falls on a pond. Steer the boat with the pad, and catch drops; the best score is saved. */
#include <stdint.h>

#define REGISTER(offset) (*(volatile uint16_t *)(0x04000000 + (offset)))
#define DISPCNT REGISTER(0x000)
#define DISPSTAT REGISTER(0x004)
#define BG2PA REGISTER(0x020)
#define BG2PD REGISTER(0x026)
#define KEYINPUT REGISTER(0x130)
#define IE REGISTER(0x200)
#define IME REGISTER(0x208)
#define DMA3 ((volatile uint32_t *)0x040000D4)
#define PALETTE ((volatile uint16_t *)0x05000000)
#define SCREEN 0x06000000
#define BEST_SCORE (*(volatile uint8_t *)0x0E000000)

enum { RIGHT = 1 << 4, LEFT = 1 << 5, UP = 1 << 6, DOWN = 1 << 7 };
enum { WIDTH = 48, HEIGHT = 32, WATER = 128, BOAT = 255, REACH = 6 };

void wait_for_vblank(void);
int divide(int dividend, int divisor);
int square_root(unsigned value);

static int16_t levels[2][HEIGHT][WIDTH];
static uint8_t picture[HEIGHT][WIDTH] __attribute__((aligned(4)));
static volatile int picture_is_ready;

void on_vblank(void)
{
    for (int y = 0; y < HEIGHT && picture_is_ready; y++) {
        DMA3[0] = (uint32_t)picture[y];
        DMA3[1] = SCREEN + 240 * y;
        DMA3[2] = 0x84000000 | WIDTH / 4;
    }
    picture_is_ready = 0;
}

/* One step of the wave equation, which turns the older levels into the next. */
__attribute__((noinline)) void ripple(int16_t (*now)[WIDTH], int16_t (*next)[WIDTH])
{
    for (int y = 1; y < HEIGHT - 1; y++)
        for (int x = 1; x < WIDTH - 1; x++) {
            int around = now[y][x - 1] + now[y][x + 1] + now[y - 1][x] + now[y + 1][x];
            int level = (around >> 1) - next[y][x];
            level -= level >> 5;
            next[y][x] = level;
            level = WATER + (level >> 3);
            picture[y][x] = level < 1 ? 1 : level >= BOAT ? BOAT - 1 : level;
        }
}

static int steer(int place, int forwards, int backwards, int length)
{
    place += !!forwards - !!backwards;
    return place < 1 ? 1 : place > length - 2 ? length - 2 : place;
}

int main(void)
{
    for (int shade = 0; shade < 256; shade++) {
        int green = divide(shade * 24, 255);
        PALETTE[shade] = shade == BOAT ? 0x03FF : (8 + green - (green >> 3)) << 10 | green << 5;
    }
    BG2PA = BG2PD = divide(256 * WIDTH, 240) + 1;
    DISPCNT = 0x0404; /* a byte a pixel */
    DISPSTAT = 0x0008;
    IE = IME = 1;

    int x = WIDTH / 2, y = HEIGHT / 2, score = 0;
    uint32_t random = 1;
    for (unsigned tick = 0;; tick++) {
        wait_for_vblank();
        int keys = ~KEYINPUT;
        x = steer(x, keys & RIGHT, keys & LEFT, WIDTH);
        y = steer(y, keys & DOWN, keys & UP, HEIGHT);
        if (tick % 4 == 0) {
            random = random * 1664525 + 1013904223;
            int drop_x = 1 + ((random >> 24) * (WIDTH - 2) >> 8);
            int drop_y = 1 + ((random >> 16 & 255) * (HEIGHT - 2) >> 8);
            levels[tick & 1][drop_y][drop_x] = 4000;
            int dx = drop_x - x, dy = drop_y - y;
            score += square_root(dx * dx + dy * dy) <= REACH;
            if (BEST_SCORE == 0xFF || score > BEST_SCORE)
                BEST_SCORE = score;
        }
        ripple(levels[tick & 1], levels[~tick & 1]);
        picture[y][x] = BOAT;
        picture_is_ready = 1;
    }
}
