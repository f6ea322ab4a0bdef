"""A fault to inject: one wrong bit in the configuration word that XORs with KEY."""

from unittest.mock import patch

from systemorph.rtl.dna_fabric.words import ALU, WORD, Opcode, Unit
from systemorph.sim.fabric.driver import FabricDriver

KEY = 0x3F00_0000


def corrupting_the_key():
    store = FabricDriver.store_context

    def corrupt(word):
        fields = WORD.from_bits(word)
        alu = ALU.from_bits(fields.payload % (1 << ALU.size))
        if fields.unit == Unit.ELEMENT and alu.constant == KEY and alu.opcode == Opcode.XOR:
            return word ^ 1 << WORD["payload"].offset + ALU["constant"].offset + 4
        return word

    def store_corrupted(driver, context, words):
        store(driver, context, list(map(corrupt, words)))

    return patch.object(FabricDriver, "store_context", store_corrupted)
