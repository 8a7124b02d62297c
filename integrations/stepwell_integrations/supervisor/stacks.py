"""Leaves Stepwell's own threads out of the stacks that Python prints at a fatal error."""

import re

# A thread other than the one at fault, whose outermost frame below `threading` is ours.
_OWN_THREAD = re.compile(
    r"""(?m)^Thread 0x.*\n(?:  .*\n)*?"""
    r"""  File ".*/stepwell(?:_integrations|/kernel|/features|/transfer|/api)/.*\n"""
    r"""(?:  File ".*/threading\.py", .*\n)+(?!  )\n?"""
)


def without_own_threads(stacks: str) -> str:
    return _OWN_THREAD.sub("", stacks)
