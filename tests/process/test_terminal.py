"""--run on a real terminal, whose keyboard the test types on."""

import contextlib
import fcntl
import os
import shlex
import struct
import termios
import threading

import pytest
from sandbox import PATIENCE, wait_until


class Terminal:
    def __init__(self, box):
        self.box = box
        self.keyboard, self.line = os.openpty()
        self.shown = bytearray()
        self.resize(24, 80)
        self.processes = []
        threading.Thread(target=self.watch, daemon=True).start()

    def watch(self):
        with contextlib.suppress(OSError):
            while True:
                self.shown += os.read(self.keyboard, 65536)

    def resize(self, rows, columns):
        fcntl.ioctl(self.keyboard, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def start(self, *arguments, **options):
        self.box.variables["TERM"] = "xterm"
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self.line)
        own = {"start_new_session": True, "preexec_fn": lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)}
        self.processes.append(self.box.start(*arguments, **streams, **own, **options))
        return self.processes[-1]

    def type(self, keys):
        os.write(self.keyboard, keys.encode())

    def expect(self, text):
        wait_until(lambda: text.encode() in self.shown)


@pytest.fixture
def terminal(box):
    it = Terminal(box)
    yield it
    for process in it.processes:
        process.kill()
        process.wait()
    os.close(it.line)


def test_the_program_has_one_and_need_not_flush(box, terminal):
    code = "import sys; print('tty', sys.stdout.isatty(), sys.stderr.isatty()); print(input().upper())"
    process = terminal.start(*box.program(code))
    terminal.expect("tty True True\r\n")
    terminal.type("hello\n")
    terminal.expect("HELLO\r\n")
    assert process.wait(PATIENCE) == 0 and b"\r\r" not in terminal.shown


def test_a_new_size_reaches_the_program_with_its_signal(box, terminal):
    code = """
        import os, signal, time
        signal.signal(signal.SIGWINCH, lambda *_: os.write(1, b"columns %d" % os.get_terminal_size(2).columns))
        print("ready")
        time.sleep(3)
        """
    process = terminal.start(*box.program(code))
    terminal.expect("ready")
    terminal.resize(50, 132)
    terminal.expect("columns 132")
    assert process.wait(PATIENCE) == 0


@pytest.mark.parametrize("keys_from", ["0", "os.open(os.ttyname(2), os.O_RDONLY)"], ids=["as curses", "as less"])
def test_single_keys_arrive_and_the_modes_come_back(box, terminal, keys_from):
    code = f"""
        import os, termios, tty
        before = termios.tcgetattr(1)
        tty.setcbreak(1)
        print("ready")
        print("got", os.read({keys_from}, 1))
        termios.tcsetattr(1, termios.TCSANOW, before)
        """
    before = termios.tcgetattr(terminal.line)
    process = terminal.start(*box.program(code))
    terminal.expect("ready")
    terminal.type("q")
    terminal.expect("got b'q'")
    assert process.wait(PATIENCE) == 0 and termios.tcgetattr(terminal.line) == before


def test_ctrl_c_ends_the_script_by_that_signal_after_its_report(box, terminal):
    process = terminal.start(*box.program("import time; print('ready'); time.sleep(60)"))
    terminal.expect("ready")
    terminal.type("\x03")
    assert process.wait(PATIENCE) == -2
    terminal.expect("Outcome of the run: failed")


def test_ctrl_z_and_fg(box, terminal):
    command = shlex.join(map(str, [box.python, box.script, *box.program("print('ready'); print(input().upper())")]))
    box.python = "/bin/bash"
    terminal.start("-i", script="--norc")
    terminal.type(command + "\n")
    terminal.expect("ready\r\n")
    terminal.type("\x1a")
    terminal.expect("Stopped")
    terminal.type("fg; echo status $?\nhello\n")
    terminal.expect("HELLO")
    terminal.expect("status 0")
