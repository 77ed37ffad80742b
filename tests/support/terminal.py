import os
import select


def read_until(terminal, text):
    screen = b""
    while text.encode() not in screen:
        assert select.select([terminal], [], [], 120)[0], screen
        screen += os.read(terminal, 65536)
    return screen.decode(errors="replace")
