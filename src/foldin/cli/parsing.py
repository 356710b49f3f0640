"""What Typer lacks: groups of options that commands share, and arguments that start with "-"."""

import functools
import inspect
import re
from collections.abc import Callable
from dataclasses import is_dataclass
from itertools import islice
from typing import Any, get_type_hints

from typer.core import TyperCommand, TyperGroup, TyperOption

_JOINED_NUMBER = re.compile(r"-[a-z]\d+")  # such as -n5


def with_groups_spread(command: Callable[..., None]) -> Callable[..., None]:
    """The command with each dataclass parameter replaced by that class's fields."""
    groups: dict[str, dict[str, inspect.Parameter]] = {}
    parameters = _parameters(command)
    spread = []
    for name, parameter in parameters.items():
        if is_dataclass(parameter.annotation):
            groups[name] = _parameters(parameter.annotation)
            spread += [each.replace(name=f"{name}_{each.name}") for each in groups[name].values()]
        else:
            spread.append(parameter)

    @functools.wraps(command)
    def gathering(**values: Any) -> None:
        for name, fields in groups.items():
            gathered = {field: values.pop(f"{name}_{field}") for field in fields}
            values[name] = parameters[name].annotation(**gathered)
        command(**values)

    gathering.__signature__ = inspect.Signature(spread)  # type: ignore[attr-defined]
    gathering.__annotations__ = {each.name: each.annotation for each in spread}
    return gathering


def _parameters(function: Any) -> dict[str, inspect.Parameter]:
    hints = get_type_hints(function, include_extras=True)
    return {
        name: each.replace(kind=each.KEYWORD_ONLY, annotation=hints[name])
        for name, each in inspect.signature(function).parameters.items()
    }


class _BareFlags:
    """Help shows "<bool>" beside a flag, as if it took a value."""

    def get_params(self, ctx: Any) -> list[Any]:
        parameters: list[Any] = super().get_params(ctx)  # type: ignore[misc]
        for each in parameters:
            if isinstance(each, TyperOption) and each.is_flag:
                each.metavar = ""
        return parameters


class Group(_BareFlags, TyperGroup):
    pass


class Command(_BareFlags, TyperCommand):
    """Takes a rating such as -2.5 or an id such as -x7 as an argument, where one is still due.

    It also refuses a second value for an option that takes one, and never just drops the first.
    """

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        by_flag: dict[str, TyperOption] = {}
        places = 0
        for each in self.get_params(ctx):
            if isinstance(each, TyperOption):
                by_flag |= dict.fromkeys((*each.opts, *each.secondary_opts), each)
            else:
                places += each.nargs if each.nargs > 0 else len(args)

        options: list[str] = []
        arguments: list[str] = []
        seen: set[TyperOption] = set()
        words = iter(args)
        for word in words:
            flag = word[:2] if _JOINED_NUMBER.fullmatch(word) else word.partition("=")[0]
            if word == "--":
                arguments += words
            elif option := by_flag.get(flag):
                if option in seen and not (option.multiple or option.is_flag):
                    ctx.fail(f"{flag} can be given only once.")
                seen.add(option)
                due = 0 if option.is_flag else option.nargs - (flag != word)
                values = list(islice(words, due))
                options += [word, *values]
                if len(values) < due:
                    return super().parse_args(ctx, options)  # which names the missing value
            elif word.startswith("--" if len(arguments) < places else "-"):
                options.append(word)
            else:
                arguments.append(word)
        return super().parse_args(ctx, [*options, "--", *arguments])
