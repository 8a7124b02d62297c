"""Turns what is written to a terminal into the lines that would stay on it."""

import re

LONGEST = 64_000  # characters that a screen holds back, and that one record has
_MOST_ROWS = 200
_ESCAPE = (
    r"\x1b(?:\[[0-?]{0,64}[ -/]{0,4}[@-~]|[\]P_^X][^\x07\x1b\n]{0,4096}(?:\x07|\x1b\\)|[ -/]?[0-~])"
)
_CONTROL = rf"({_ESCAPE}|[\r\n\x08])"
_UNFINISHED = r"\x1b(?:\[[0-?]{0,64}|\][^\x07\x1b\n]{0,4096}\x1b?)?\Z"
_UNPRINTABLE = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"


def harmless(text: str) -> str:
    """Drop escape codes, and spell out other control characters but tabs and line breaks."""
    plain = re.sub(_ESCAPE, "", text)
    return re.sub(_UNPRINTABLE, lambda found: f"\\x{ord(found[0]):02x}", plain)


class Screen:
    """The last rows of one stream, which a progress bar may still draw over."""

    def __init__(self) -> None:
        self.is_redrawn = False  # its rows were last written by a progress bar
        self._rows = [""]
        self._row = 0
        self._is_returned = False  # the next text replaces the row
        self._escape = ""  # the start of a code whose end has yet to come
        self._is_plain = True  # it has one row, with the cursor at the end

    def feed(self, text: str) -> str:
        """Take more output, and return the whole lines that are now final."""
        if text == "\n" and self._is_plain:  # the second half of every `print`
            done, self._rows[0], self.is_redrawn = self._rows[0], "", False
            return done + text
        if not self._is_plain or "\r" in text or "\x1b" in text or "\b" in text:
            return self._draw(text)
        rows = self._rows
        if "\n" not in text:
            rows[0] += text
            return "" if len(rows[0]) < LONGEST else self._overflow()
        done, _, rest = text.rpartition("\n")
        done, rows[0], self.is_redrawn = f"{rows[0]}{done}\n", rest, False
        return done

    @property
    def unfinished(self) -> str:
        return "\n".join(self._rows).strip("\n")

    def settle(self) -> str:
        """Give out the rows of nested bars that the cursor has left, before other output."""
        if self._row < len(self._rows) - 1 or self._rows[-1].strip():
            return ""
        done, self._rows, self._row = self._rows[:-1], [""], 0
        return "".join(f"{row}\n" for row in done)

    def _draw(self, text: str) -> str:
        text, self._escape = self._escape + text, ""
        if "\x1b" in text and (cut := re.search(_UNFINISHED, text)):
            text, self._escape = text[: cut.start()], cut[0]
        height, reach, self.is_redrawn = len(self._rows), 0, False
        for index, piece in enumerate(re.split(_CONTROL, text)):
            if index % 2:
                reach = self._obey(piece, reach)
            elif piece:
                self._rows[self._row] = ("" if self._is_returned else self._rows[self._row]) + piece
                self._is_returned = False
        # A bar of several rows goes up as far next time. New rows below one mean that it is done.
        kept = reach + 1 if reach else 1 if len(self._rows) > height else height
        count = max(min(self._row, len(self._rows) - min(kept, _MOST_ROWS)), 0)
        done = "".join(f"{row}\n" for row in self._rows[:count])
        del self._rows[:count]
        self._row -= count
        self._is_plain = len(self._rows) == 1 and not (self._is_returned or self._escape)
        return done + (self._overflow() if len(self._rows[self._row]) >= LONGEST else "")

    def _obey(self, code: str, reach: int) -> int:
        """Follow a control code. `reach` counts the rows gone up since the last line break."""
        if code == "\n":
            self._row, self._is_returned, self.is_redrawn = self._row + 1, False, reach > 0
            if self._row == len(self._rows):
                self._rows.append("")
        elif code in ("\r", "\x1b[G", "\x1b[0G", "\x1b[1G"):
            self._is_returned = self.is_redrawn = True
        elif code == "\b":
            self._rows[self._row] = self._rows[self._row][:-1]
        elif code == "\x1b[2K" or (self._is_returned and code in ("\x1b[K", "\x1b[0K")):
            self._rows[self._row] = ""
        elif code[-1] in "AF" and (up := re.fullmatch(r"\x1b\[(\d*)[AF]", code)):
            self._go_up(count := int(up[1] or 1))
            return max(reach, min(count, _MOST_ROWS), len(self._rows) - 1 - self._row)
        return reach

    def _go_up(self, count: int) -> None:
        """Rows that were given out as final cannot be changed, so new ones stand for them."""
        missing = min(max(count - self._row, 0), max(_MOST_ROWS - len(self._rows), 0))
        self._rows[:0] = [""] * missing
        self._row = max(self._row - count, 0)
        self._is_returned = self.is_redrawn = True

    def _overflow(self) -> str:
        """Break a row without end, but not inside a credential, nor between one and its name."""
        from stepwell.kernel.records.secrets import redact_text

        row = redact_text(self._rows[self._row])
        self._rows[self._row] = row[-4000:]
        return f"{row[:-4000]}\n"
