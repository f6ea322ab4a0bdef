# systemorph select --build 'make CC={cc}' --elf pond.elf --target gba --budget iwram=1k \
#     --until frame:30 --keys keys.txt --out out
CC = arm-none-eabi-gcc
CFLAGS = -mcpu=arm7tdmi -mthumb -O2 -Wall

pond.gba: pond.elf
	arm-none-eabi-objcopy -O binary $< $@

pond.elf: start.o pond.o gba.ld
	$(CC) $(CFLAGS) -nostdlib -T gba.ld start.o pond.o -lgcc -o $@

%.o: %.s
	$(CC) $(CFLAGS) -c $< -o $@

clean:
	rm -f *.o pond.elf pond.gba
