"""Finding the external programs that come from the system's packages."""

from systemorph.sw.errors import ToolError

DEBIAN_PACKAGES = {
    "arm-none-eabi-gcc": "gcc-arm-none-eabi libnewlib-arm-none-eabi",
    "g++": "g++",
    "make": "make",
    "cmake": "cmake",
    "ninja": "ninja-build",
    "qemu-arm": "qemu-user",
    "qemu-system-riscv32": "qemu-system-misc",
    "iverilog": "iverilog",
    "chromium": "chromium",
    "gtkwave": "gtkwave",
    "xvfb-run": "xvfb xauth",
    "riscv64-unknown-elf-gcc": "gcc-riscv64-unknown-elf",
}


def missing_tool(name: str, packages: str) -> ToolError:
    return ToolError(
        f"cannot find {name}; on Debian or Ubuntu, run `systemorph setup` "
        f"or `sudo apt-get install {packages}`"
    )


def require_tool(name: str) -> str:
    """The path of a program in `DEBIAN_PACKAGES`, or an error that says how to install it."""
    import shutil  # slow to load, and `cc` seldom needs it

    path = shutil.which(name)
    if path is None:
        raise missing_tool(name, DEBIAN_PACKAGES[name])
    return path
