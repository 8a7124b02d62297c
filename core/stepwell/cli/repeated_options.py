"""Refuses an option that is given twice but takes one value, of which click would keep the last."""

from collections.abc import Iterator, Sequence

import click


def refuse_repeats(root: click.Command, arguments: Sequence[str]) -> None:
    """Check a whole command line, so that plugins' commands are covered too."""
    seen = set()
    for context, option in _options_given(root, list(arguments), None):
        is_switch = option.is_flag and not option.secondary_opts
        name = " or ".join([max(option.opts, key=len), *option.secondary_opts])
        if name in seen and not (option.multiple or option.count or is_switch):
            raise click.UsageError(f"{name} can be given only once here.", context)
        seen.add(name)


def _options_given(
    command: click.Command, arguments: list[str], parent: click.Context | None
) -> Iterator[tuple[click.Context, click.Option]]:
    context = click.Context(command, parent, command.name, resilient_parsing=True)
    _, rest, given = command.make_parser(context).parse_args(arguments)
    yield from ((context, each) for each in given if isinstance(each, click.Option))
    if (
        isinstance(command, click.Group)
        and rest
        and (inner := command.get_command(context, rest[0]))
    ):
        yield from _options_given(inner, rest[1:], context)
