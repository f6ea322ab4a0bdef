"""Images of the fake system, and a fake system that runs from one."""

import asyncio

from systemorph.sw.optimiser.images.builder import build_image
from systemorph.sw.optimiser.images.file import decode, encode
from systemorph.sw.optimiser.images.loader import Loader
from tests.optimiser.fakes import GAINING, FakeArray, FakeGuest


def image_of(system):
    """As it is read back from its file."""
    installed = system.optimiser.patcher.installed
    return decode(encode(build_image(installed, system.guest.program, system.policy)))


class Shipped:
    def __init__(self, trained):
        self.array, self.guest = FakeArray(), FakeGuest(trained.source)
        self.head, self.image = trained.head, image_of(trained)
        self.loader = Loader(self.image, self.array, self.guest, trained.policy)
        asyncio.run(self.loader.load())

    def enter(self, label, run=GAINING):
        """Whether the array ran."""
        self.guest.next_run = run
        region = self.head(label) in self.guest.patches and self.loader.trapped(self.head(label))
        if region:
            asyncio.run(self.loader.enter(region, deadline=1 << 32))
        return bool(region)

    def act(self, after=0):
        self.guest.cycles += after
        asyncio.run(self.loader.act())

    def record(self, label):
        records = asyncio.run(self.loader.finish())
        return next(record for record in records if record.location == self.head(label))
